#include "backends/cuda_plugin/kernels/selection/suppress.hpp"

#include <algorithm>
#include <cstdint>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

// The matrix takes every pair of boxes, but the whole GPU. Without it one block compares each box
// with the kept ones, which is quicker if few can be kept.
bool uses_overlap_matrix(const tenon_node& node) {
  constexpr std::int64_t kFewPicks = 128;
  constexpr std::int64_t kBoxesPerPick = 64;
  const std::int64_t boxes = node.inputs[0].shape[0];
  return boxes <= kMostMatrixBoxes &&
         node.outputs[0].shape[1] > std::max(kFewPicks, boxes / kBoxesPerPick);
}

std::int64_t matrix_row_bytes(std::int64_t boxes) {
  return divide_up(boxes, kWarpSize) * sizeof(std::uint32_t);
}

// The matrix grows with the square of the boxes, so only a band of its rows exists at a time.
std::int64_t band_size(std::int64_t boxes) {
  constexpr std::int64_t kBandBytes = 8 << 20;
  return std::min(boxes, round_up(kBandBytes / matrix_row_bytes(boxes), kWarpSize));
}

}  // namespace

bool query_suppress(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  backend::want_row_major(node.inputs[0], needs.inputs[0]);
  backend::want_row_major(node.inputs[1], needs.inputs[1]);
  backend::want_row_major(node.outputs[0], needs.outputs[0]);
  const std::int64_t boxes = node.inputs[0].shape[0];
  needs.workspace_bytes =
      uses_overlap_matrix(node) ? band_size(boxes) * matrix_row_bytes(boxes) : boxes * sizeof(Box);
  return true;
}

void emit_suppress(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  SuppressParams params{.boxes = static_cast<const Box*>(node.inputs[0].data),
                        .groups = static_cast<const std::int64_t*>(node.inputs[1].data),
                        .box_count = node.inputs[0].shape[0],
                        .picks = static_cast<std::int64_t*>(node.outputs[0].data),
                        .most_picks = node.outputs[0].shape[1],
                        .max_overlap = static_cast<float>(node.params.suppress->max_overlap)};
  const Launch by_group{suppress_kernel(), node.outputs[0].shape[0], kSuppressThreads};
  if (!uses_overlap_matrix(node)) {
    params.kept = static_cast<Box*>(node.workspace);
    params.band_end = params.box_count;
    return commands.add(by_group, params);
  }
  params.matrix = static_cast<std::uint32_t*>(node.workspace);
  for (; params.band_begin < params.box_count; params.band_begin = params.band_end) {
    params.band_end = std::min(params.band_begin + band_size(params.box_count), params.box_count);
    const std::int64_t threads = (params.band_end - params.band_begin) * kWarpSize;
    commands.add({overlap_matrix_kernel(), divide_up(threads, kBlockSize), kBlockSize}, params);
    commands.add(by_group, params);
  }
}

}  // namespace tenon::cuda
