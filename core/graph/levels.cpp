#include "core/graph/levels.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "core/graph/dependencies.hpp"
#include "core/graph/draft.hpp"

namespace tenon::core {
namespace {

// A node that runs earlier keeps its result alive for longer. So nodes move only within a stretch
// that writes this much, which bounds the cost in memory and in cache.
constexpr double kMostBytesInStretch = 1 << 20;

// A program may be traced at small sizes and run at large ones.
constexpr double kLeastSymbolicBytes = kMostBytesInStretch / 8;

// To write any part of a temporary is to hold all of it.
double bytes_held(const Tensor& output) {
  const Size size =
      is_temporary(output) ? output.storage->size() : output.numel() * output.element_size();
  const auto bytes = static_cast<double>(size.hint());
  return size.is_symbolic() && !size.grows() ? std::max(bytes, kLeastSymbolicBytes) : bytes;
}

double bytes_written(const Node& node) {
  if (node.is<tenon_append_params>()) return 0;  // Its target is there already.
  double bytes = 0;
  for_each_output(node, [&](const Tensor& output) { bytes += bytes_held(output); });
  return bytes;
}

std::vector<std::size_t> earliest_levels(const std::vector<Node>& nodes) {
  const std::vector<Dependencies> dependencies = find_dependencies(find_accesses(nodes));
  std::vector<std::size_t> levels;
  std::size_t level_count = 0;
  std::size_t start_of_stretch = 0;
  double bytes_in_stretch = 0;
  for (std::size_t position = 0; position < nodes.size(); ++position) {
    const double bytes = bytes_written(nodes[position]);
    bytes_in_stretch += bytes;
    if (bytes_in_stretch > kMostBytesInStretch) {
      start_of_stretch = level_count;
      bytes_in_stretch = bytes;
    }
    std::size_t level = start_of_stretch;
    for (const std::int32_t earlier : dependencies[position])
      level = std::max(level, levels[earlier] + 1);
    levels.push_back(level);
    level_count = std::max(level_count, level + 1);
  }
  return levels;
}

}  // namespace

std::vector<std::size_t> sort_into_levels(std::vector<Node>& nodes) {
  std::vector<std::size_t> levels = earliest_levels(nodes);
  std::vector<std::size_t> order(nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t position) { return levels[position]; });

  std::vector<Node> sorted;
  sorted.reserve(nodes.size());
  for (const std::size_t position : order)
    sorted.push_back(std::move(nodes[position]));
  nodes = std::move(sorted);
  std::ranges::sort(levels);
  return levels;
}

void mark_last_uses(std::span<Node> nodes) {
  std::unordered_set<const Storage*> used_later;
  for (std::size_t position = nodes.size(); position-- > 0;) {
    Node& node = nodes[position];
    const auto note_use = [&](const Tensor& operand) { used_later.insert(operand.storage.get()); };
    for_each_output(node, note_use);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Tensor& input = node.inputs[i];
      node.last_used_inputs[i] =
          input.defined() && is_temporary(input) && !used_later.contains(input.storage.get());
    }
    for_each_input(node, note_use);
  }
}

}  // namespace tenon::core
