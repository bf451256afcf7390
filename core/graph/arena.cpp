#include "core/graph/arena.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/graph/draft.hpp"
#include "core/graph/occupancy.hpp"
#include "core/support/error.hpp"

namespace tenon::core {
namespace {

constexpr std::uint64_t kAlignment = 256;
constexpr std::uint64_t kLargestArena = std::uint64_t{1} << 62;

struct Block {
  std::shared_ptr<Storage> storage;
  Lifetime lifetime;
  std::uint64_t offset = 0;

  std::uint64_t bytes() const { return padded_for_arena(storage->bytes()); }
};

std::vector<Block> find_blocks(const std::vector<Node>& nodes,
                               const std::vector<std::size_t>& levels) {
  std::vector<Block> blocks;
  std::unordered_map<const Storage*, std::size_t> index;
  for (std::size_t position = 0; position < nodes.size(); ++position) {
    for_each_operand(nodes[position], [&](const Tensor& operand) {
      if (!is_temporary(operand)) return;
      const auto [entry, is_new] = index.emplace(operand.storage.get(), blocks.size());
      if (is_new) blocks.push_back({operand.storage, {levels[position], levels[position]}});
      blocks[entry->second].lifetime.last_level = levels[position];
    });
  }
  return blocks;
}

// Puts the largest blocks first, each in the lowest gap that fits it. Gives the size of the whole.
std::uint64_t assign_offsets(std::vector<Block>& blocks, std::size_t level_count) {
  std::stable_sort(blocks.begin(), blocks.end(),
                   [](const Block& a, const Block& b) { return a.bytes() > b.bytes(); });
  Occupancy occupancy(level_count);
  std::uint64_t total = 0;
  for (Block& block : blocks) {
    block.offset = occupancy.take(block.lifetime, block.bytes());
    total = std::max(total, block.offset + block.bytes());
    if (total > kLargestArena) fail(TENON_ERROR_OUT_OF_MEMORY, "capture: out of memory");
  }
  return total;
}

}  // namespace

std::uint64_t padded_for_arena(std::uint64_t bytes) {
  if (bytes > kLargestArena) fail(TENON_ERROR_OUT_OF_MEMORY, "capture: out of memory");
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

std::shared_ptr<Storage> place_in_arena(std::vector<Node>& nodes,
                                        const std::vector<std::size_t>& levels, Device& device) {
  std::vector<Block> blocks = find_blocks(nodes, levels);
  const std::size_t level_count = levels.empty() ? 0 : levels.back() + 1;
  auto arena = std::make_shared<Storage>(device, assign_offsets(blocks, level_count));

  std::unordered_map<const Storage*, int64_t> offsets;
  for (const Block& block : blocks)
    offsets[block.storage.get()] = static_cast<int64_t>(block.offset);
  for (Node& node : nodes) {
    for_each_operand(node, [&](Tensor& operand) {
      if (!is_temporary(operand)) return;
      operand.offset += offsets.at(operand.storage.get()) / operand.element_size();
      operand.storage = arena;
    });
  }
  return arena;
}

}  // namespace tenon::core
