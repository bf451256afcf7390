#include "core/graph/arena.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/graph/constants.hpp"
#include "core/support/error.hpp"

namespace tenon::core {
namespace {

constexpr std::uint64_t kAlignment = 256;
constexpr std::uint64_t kLargestArena = std::uint64_t{1} << 62;

void check_arena_size(std::uint64_t bytes) {
  if (bytes > kLargestArena) fail(TENON_ERROR_OUT_OF_MEMORY, "capture: out of memory");
}

std::uint64_t padded(std::uint64_t bytes) {
  check_arena_size(bytes);
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

}  // namespace

// Puts the largest blocks first, each in the lowest gap that fits it.
Placement place_blocks(std::span<const std::uint64_t> bytes, std::span<const Lifetime> lifetimes) {
  if (bytes.empty()) return {};
  std::vector<std::size_t> order(bytes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return padded(bytes[i]); });

  Occupancy occupancy(std::ranges::max(lifetimes, {}, &Lifetime::last_level).last_level + 1);
  Placement placement{std::vector<std::uint64_t>(bytes.size())};
  for (const std::size_t block : order) {
    const std::uint64_t offset = occupancy.take(lifetimes[block], padded(bytes[block]));
    placement.offsets[block] = offset;
    placement.bytes = std::max(placement.bytes, offset + padded(bytes[block]));
    check_arena_size(placement.bytes);
  }
  return placement;
}

std::shared_ptr<Storage> place_in_arena(std::vector<Node>& nodes,
                                        const std::vector<std::size_t>& levels, Device& device) {
  // The keys are owned, or a storage that loses its last use could pass its address on.
  std::unordered_map<std::shared_ptr<Storage>, std::size_t> blocks;
  std::vector<std::uint64_t> bytes;
  std::vector<Lifetime> lifetimes;
  for (std::size_t position = 0; position < nodes.size(); ++position) {
    for_each_operand(nodes[position], [&](const Tensor& operand) {
      if (!is_temporary(operand)) return;
      const auto [entry, is_new] = blocks.emplace(operand.storage, blocks.size());
      if (is_new) {
        bytes.push_back(operand.storage->bytes());
        lifetimes.push_back({levels[position], levels[position]});
      }
      lifetimes[entry->second].last_level = levels[position];
    });
  }

  const Placement placement = place_blocks(bytes, lifetimes);
  auto arena = std::make_shared<Storage>(device, placement.bytes);
  for (Node& node : nodes) {
    for_each_operand(node, [&](Tensor& operand) {
      if (!is_temporary(operand)) return;
      operand.offset +=
          Size(placement.offsets[blocks.at(operand.storage)]) / operand.element_size();
      operand.storage = arena;
    });
  }
  return arena;
}

}  // namespace tenon::core
