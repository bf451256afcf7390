#include "core/graph/stages.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/graph/draft.hpp"

namespace tenon::core {
namespace {

// The positions of the nodes that write each constant temporary.
using ConstantWriters = std::unordered_map<const Storage*, std::vector<std::size_t>>;

ConstantWriters find_constant_writers(const std::vector<Node>& nodes) {
  ConstantWriters writers;
  for (const std::size_t position : find_constant_nodes(nodes)) {
    for (const Tensor& output : nodes[position].outputs)
      writers[output.storage.get()].push_back(position);
  }
  return writers;
}

// The nodes from `first` up to `end`, after the earlier ones that make their constants.
std::vector<Node> with_constants(const std::vector<Node>& nodes, std::size_t first, std::size_t end,
                                 const ConstantWriters& writers) {
  std::set<std::size_t> chosen;
  std::vector<std::size_t> pending;
  const auto choose = [&](std::size_t position) {
    if (position < end && chosen.insert(position).second) pending.push_back(position);
  };
  for (std::size_t position = first; position < end; ++position)
    choose(position);
  while (!pending.empty()) {
    const Node& node = nodes[pending.back()];
    pending.pop_back();
    for_each_operand(node, [&](const Tensor& operand) {
      const auto found = writers.find(operand.storage.get());
      if (found != writers.end()) std::ranges::for_each(found->second, choose);
    });
  }

  std::vector<Node> result;
  result.reserve(chosen.size());
  for (const std::size_t position : chosen)
    result.push_back(nodes[position]);
  return result;
}

void persist_shared_temporaries(const std::vector<Stage>& stages, const ConstantWriters& writers) {
  std::unordered_map<const Storage*, const Stage*> first_users;
  for (const Stage& stage : stages) {
    for (const Node& node : stage.nodes) {
      for_each_operand(node, [&](const Tensor& operand) {
        if (!is_temporary(operand) || writers.contains(operand.storage.get())) return;
        const Stage* first = first_users.emplace(operand.storage.get(), &stage).first->second;
        if (first != &stage) make_persistent(operand);
      });
    }
  }
}

}  // namespace

std::vector<Stage> split_at(const std::vector<Node>& nodes,
                            std::span<const std::size_t> positions) {
  const ConstantWriters writers = find_constant_writers(nodes);
  std::vector<Stage> stages;
  for (std::size_t i = 0; i + 1 < positions.size(); ++i)
    stages.push_back({with_constants(nodes, positions[i], positions[i + 1], writers)});
  persist_shared_temporaries(stages, writers);
  return stages;
}

std::vector<Stage> split_into_stages(Recording recording) {
  std::vector<Stage> stages;
  if (recording.repeats.empty()) {
    stages.push_back({std::move(recording.nodes)});
    return stages;
  }

  std::vector<std::size_t> cuts{0, recording.nodes.size()};
  for (const Repeat& repeat : recording.repeats)
    cuts.insert(cuts.end(), {repeat.first, repeat.end});
  std::ranges::sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  const auto stage_at = [&](std::size_t cut) -> std::size_t {
    return std::ranges::lower_bound(cuts, cut) - cuts.begin();
  };

  stages = split_at(recording.nodes, cuts);
  // Every loop ends with the step of its own counter, so no two end together.
  for (const Repeat& repeat : recording.repeats)
    stages[stage_at(repeat.end) - 1].back_edge = {stage_at(repeat.first), repeat.count};
  return stages;
}

}  // namespace tenon::core
