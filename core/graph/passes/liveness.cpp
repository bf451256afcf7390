#include <algorithm>
#include <memory>
#include <unordered_map>

#include "core/graph/passes/passes.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

bool overwrites_all(const Node& node, std::size_t output) {
  return !node.updates_in_place(output) && covers_storage(node.outputs[output]);
}

}  // namespace

void rename_overwritten(Draft& draft) {
  struct History {
    int overwrites_left = 0;
    std::shared_ptr<Storage> current;  // Null while the storage goes by its own name.
  };
  // The keys are owned, or a storage that loses its last use could pass its address on.
  std::unordered_map<std::shared_ptr<Storage>, History> histories;
  for (const Node& node : draft.nodes) {
    for (std::size_t i = 0; i < node.outputs.size(); ++i)
      histories[node.outputs[i].storage].overwrites_left += overwrites_all(node, i);
  }
  const auto needs_new_names = [](const auto& entry) { return entry.second.overwrites_left > 1; };
  if (std::ranges::none_of(histories, needs_new_names)) return;

  const auto rename = [&](Tensor& operand) {
    const auto found = histories.find(operand.storage);
    if (found != histories.end() && found->second.current) operand.storage = found->second.current;
  };
  for (Node& node : draft.nodes) {
    for_each_input(node, rename);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      Tensor& output = node.outputs[i];
      History& history = histories[output.storage];
      if (overwrites_all(node, i)) {
        const bool is_last = --history.overwrites_left == 0;
        history.current =
            is_last ? nullptr : std::make_shared<Storage>(output.device(), output.storage->size());
      }
      rename(output);
    }
  }
}

void drop_dead_nodes(Dataflow& flow) {
  for (int position = flow.size() - 1; position >= 0; --position) {
    const auto matters = [&](const Tensor& output) {
      const Dataflow::Positions& readers = flow.readers(output);
      return !is_temporary(output) || (!readers.empty() && readers.back() > position);
    };
    if (std::ranges::none_of(flow[position].outputs, matters)) flow.remove(position);
  }
}

}  // namespace tenon::core
