#include "backends/cuda_plugin/kernels/selection/compact.hpp"

#include <cstdint>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

// Every block adds up the counts of all parts, so there must not be many.
constexpr int kMostCompactParts = 1024;

}  // namespace

bool query_compact(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  backend::want_row_major(node.inputs[0], needs.inputs[0]);
  backend::want_row_major(node.outputs[0], needs.outputs[0]);
  needs.workspace_bytes = kMostCompactParts * sizeof(std::int64_t);
  return true;
}

void emit_compact(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  const std::int64_t length = node.inputs[0].shape[0];
  const CompactParams params{
      .mask = static_cast<const std::uint8_t*>(node.inputs[0].data),
      .length = length,
      .part_size = round_up(divide_up(length, kMostCompactParts), kCompactTile),
      .part_counts = static_cast<std::int64_t*>(node.workspace),
      .positions = static_cast<std::int64_t*>(node.outputs[0].data),
      .room = node.outputs[0].shape[0],
      .filler = node.params.compact->filler,
      .count = static_cast<std::int64_t*>(node.outputs[1].data)};
  const std::int64_t parts = divide_up(length, params.part_size);
  commands.add({count_parts_kernel(), parts, kBlockSize}, params);
  commands.add({compact_parts_kernel(), parts, kBlockSize}, params);
}

}  // namespace tenon::cuda
