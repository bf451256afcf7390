#include "core/graph/constants.hpp"

#include <algorithm>
#include <map>

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/support/process_mutex.hpp"

namespace tenon::core {
namespace {

// Far more than the living models have. It bounds what those that are gone leave behind.
constexpr std::size_t kMostVerdicts = 1 << 14;

// Never destroyed, so that graphs can be captured after main.
std::map<Fingerprint, bool>& known_verdicts() {
  static auto* const instance = new std::map<Fingerprint, bool>;
  return *instance;
}

std::shared_ptr<Storage> allocate_like(const Storage& recorded) {
  return new_storage(recorded.device(), recorded.bytes());
}

}  // namespace

void Constants::add(Node node) {
  fix_sizes(node);
  for (const Tensor& output : node.outputs)
    writers_[output.storage.get()].push_back(nodes_.size());
  fingerprints_.add(node);
  nodes_.push_back(std::move(node));
}

bool Constants::contains(const Tensor& tensor) const {
  return tensor.storage->is_frozen() || writers_.contains(tensor.storage.get());
}

bool Constants::is_all_true(const Tensor& bools) const {
  const Fingerprint name = fingerprint(bools.storage.get());
  const std::lock_guard lock(process_mutex(Shared::constants));
  std::map<Fingerprint, bool>& verdicts = known_verdicts();
  if (const auto known = verdicts.find(name); known != verdicts.end()) return known->second;

  Tensor computed = bools;
  computed.storage = allocate_like(*bools.storage);
  evaluate(bools.storage.get(), computed.storage);
  std::vector<std::uint8_t> values(computed.numel().fixed());
  read("capture", computed, TENON_BOOL, values.data());

  if (verdicts.size() == kMostVerdicts) verdicts.clear();
  return verdicts[name] = std::ranges::find(values, 0) == values.end();
}

void Constants::compute(const Storage* recorded, const std::shared_ptr<Storage>& result) {
  evaluate(recorded, result);
  // With several writers, a reader between them needs contents that are now gone.
  if (writers_.at(recorded).size() == 1) computed_[recorded] = result;
}

void Constants::evaluate(const Storage* recorded, const std::shared_ptr<Storage>& result) const {
  // A mapped weight that is only packed, converted or tested does not stay resident.
  const auto memory_for = [&](const Tensor& operand) {
    Storage& storage = *operand.storage;
    if (const auto known = computed_.find(&storage); known != computed_.end()) return known->second;
    if (is_temporary(operand)) return allocate_like(storage);
    const auto view = storage.passing_view();
    return view ? view : operand.storage;
  };
  std::unordered_map<const Storage*, std::shared_ptr<Storage>> real = {{recorded, result}};
  for (const std::size_t position : nodes_behind(recorded)) {
    Node node = nodes_[position];
    node.constant_inputs.reset();
    node.workspace = {};
    for_each_operand(node, [&](Tensor& operand) {
      std::shared_ptr<Storage>& storage = real[operand.storage.get()];
      if (!storage) storage = memory_for(operand);
      operand.storage = storage;
    });
    run_now(std::move(node));
  }
}

std::set<std::size_t> Constants::nodes_behind(const Storage* recorded) const {
  std::set<std::size_t> positions;
  std::vector<const Storage*> pending = {recorded};
  while (!pending.empty()) {
    const auto writers = writers_.find(pending.back());
    pending.pop_back();
    if (writers == writers_.end() || computed_.contains(writers->first)) continue;
    for (const std::size_t writer : writers->second) {
      if (!positions.insert(writer).second) continue;
      for_each_input(nodes_[writer],
                     [&](const Tensor& input) { pending.push_back(input.storage.get()); });
    }
  }
  return positions;
}

}  // namespace tenon::core
