// Chooses the kernel for pooling.
#include "backends/cuda_plugin/kernels/images/pool.hpp"

#include <algorithm>
#include <cstdint>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

bool pools_pixels(const tenon_node& node) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 28;
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  const tenon_window& window = node.params.pool->window;
  const int chunk = elements_per_chunk(x);
  if (node.params.pool->mode > TENON_POOL_AVERAGE_PADDED) return false;
  if (x.rank != 4 || x.dtype == TENON_FLOAT64 || x.shape[1] % chunk != 0) return false;
  for (int s = 0; s < 2; ++s) {
    const std::int64_t side = window.pad_before[s] + x.shape[2 + s] + window.pad_after[s];
    if (window.dilation[s] != 1 || std::max({side, window.size[s], window.stride[s]}) > kLimit) {
      return false;
    }
  }
  const View pixels = View(y).move_last(1);
  const Dimensions<1> merged = merge_dimensions({&pixels}, 0, y.rank);
  return merged.rank == 1 && merged.strides[0][0] == 1 && merged.count / chunk < kLimit &&
         has_aligned_runs(x, 1, chunk) && is_aligned(x.data, kChunkBytes) &&
         is_aligned(y.data, kChunkBytes);
}

void add_pixel_pool(const tenon_node& node, CommandList& commands) {
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  const tenon_pool_params& pool = *node.params.pool;
  const int chunk = elements_per_chunk(x);
  const auto axis = [&](int s) {
    return PixelPoolParams::Axis{static_cast<int>(x.shape[2 + s]),
                                 static_cast<int>(pool.window.size[s]),
                                 static_cast<int>(pool.window.stride[s]),
                                 static_cast<int>(pool.window.pad_before[s]),
                                 static_cast<int>(pool.window.pad_after[s]),
                                 FastDivmod<int>(y.shape[2 + s]),
                                 stride_of(x, 2 + s) / chunk};
  };
  const PixelPoolParams params{x.data,
                               y.data,
                               axis(0),
                               axis(1),
                               stride_of(x, 0) / chunk,
                               FastDivmod<int>(x.shape[1] / chunk),
                               static_cast<int>(element_count(y) / chunk),
                               pool.mode == TENON_POOL_AVERAGE_PADDED};
  commands.add({pixel_pool_kernel(x.dtype, pool.mode == TENON_POOL_MAX),
                divide_up(params.chunks, kBlockSize), kBlockSize},
               params);
}

std::int64_t reach_of(const tenon_window& window, int s) {
  return (window.size[s] - 1) * window.dilation[s] + 1;
}

PoolAxis pool_axis(const tenon_node& node, int s) {
  const tenon_operand& x = node.inputs[0];
  const auto& [window, mode] = *node.params.pool;
  return {.size = x.shape[2 + s],
          .x_stride = stride_of(x, 2 + s),
          .y_stride = stride_of(node.outputs[0], 2 + s),
          .tap_stride = stride_of(x, 2 + s) * window.dilation[s],
          .reach = static_cast<int>(reach_of(window, s)),
          .stride = static_cast<int>(window.stride[s]),
          .pad_before = static_cast<int>(window.pad_before[s]),
          .pad_after = static_cast<int>(window.pad_after[s]),
          .dilation = FastDivmod<int>(window.dilation[s]),
          .counts_padding = mode == TENON_POOL_AVERAGE_PADDED};
}

void add_general_pool(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  const tenon_pool_mode mode = node.params.pool->mode;
  const int space_rank = x.rank - 2;
  const bool has_depth = space_rank == 3;
  const std::int64_t depth = has_depth ? y.shape[2] : 1;
  const ChannelLayout channels(x, y, /*allows_vectors=*/mode != TENON_POOL_ARGMAX);
  const Bands bands(gpu, {.images = y.shape[0] * depth,
                          .channel_groups = channels.groups,
                          .rows = y.shape[y.rank - 2],
                          .column_groups = y.shape[y.rank - 1],
                          .has_inner_channels = channels.x_stride == 1});
  commands.add(
      {pool_kernel(x.dtype, mode, channels.loads_vectors), bands.blocks(), kBlockSize},
      PoolParams{x.data, y.data, channels, bands, FastDivmod<std::int64_t>(depth), stride_of(x, 0),
                 stride_of(y, 0), has_depth ? pool_axis(node, 0) : PoolAxis{},
                 pool_axis(node, space_rank - 2), pool_axis(node, space_rank - 1)});
}

}  // namespace

bool query_pool(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& needs) {
  constexpr std::int64_t kLongestReach = 1 << 30;  // Only a dilated window can pass it.
  const auto& [window, mode] = *node.params.pool;
  for (int s = 0; s < node.inputs[0].rank - 2; ++s) {
    if (reach_of(window, s) > kLongestReach) return false;
  }
  if (mode == TENON_POOL_ARGMAX && !backend::is_floating(node.inputs[0].dtype)) {
    needs.inputs[0].dtype = TENON_FLOAT16;  // It holds every byte exactly.
  }
  return mode >= TENON_POOL_MAX && mode <= TENON_POOL_MAX_BYTES;
}

void emit_pool(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  pools_pixels(node) ? add_pixel_pool(node, commands) : add_general_pool(gpu, node, commands);
}

}  // namespace tenon::cuda
