// Chooses the kernel for pooling, and sets up direct convolution.
#include "backends/cuda_plugin/kernels/window.hpp"

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

// Where dimension d of [N, C, space...] falls once space has kSpaceRank dimensions.
int padded_dimension(const tenon_operand& operand, int d) {
  return d < 2 ? d : d + 2 + kSpaceRank - operand.rank;
}

void copy_strides(const tenon_operand& operand, std::int64_t (&strides)[2 + kSpaceRank]) {
  for (int d = 0; is_present(operand) && d < operand.rank; ++d) {
    strides[padded_dimension(operand, d)] = operand.strides[d];
  }
}

bool pools_pixels(const tenon_node& node) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 28;
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  const tenon_window& window = node.params.pool->window;
  const int chunk = elements_per_chunk(x);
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

}  // namespace

SlidingWindow describe_sliding(const tenon_operand& x, const tenon_operand& y,
                               const tenon_window& window, int width) {
  SlidingWindow sliding{{{1, 0, 1, 1, 1, 0, 0}}, x.strides[0], x.strides[1]};
  for (int d = 2; d < x.rank; ++d) {
    const int s = d - 2;
    sliding.axes[padded_dimension(x, d) - 2] = {
        x.shape[d],         x.strides[d],         window.size[s],     window.stride[s],
        window.dilation[s], window.pad_before[s], window.pad_after[s]};
  }
  Dimensions<kPlaceCount> places{y.rank, element_count(y), {}, {}};
  for (int d = 0; d < y.rank; ++d) {
    places.shape[d] = y.shape[d];
    places.strides[kPlaceOffset][d] = stride_of(y, d);
    places.strides[kPlaceImage + padded_dimension(y, d)][d] = 1;
  }
  places = in_memory_order(places, kPlaceOffset);
  const bool has_inner_channels = places.strides[kPlaceChannel][y.rank - 1] == 1;
  sliding.outputs = QuadIndexer(places, has_inner_channels ? width : 1);
  return sliding;
}

bool query_pool(const GpuInfo& /*gpu*/, const tenon_node& node, tenon_needs& /*needs*/) {
  const tenon_pool_mode mode = node.params.pool->mode;
  return mode >= TENON_POOL_MAX && mode <= TENON_POOL_AVERAGE_PADDED;
}

void emit_pool(const GpuInfo& /*gpu*/, const tenon_node& node, CommandList& commands) {
  if (pools_pixels(node)) return add_pixel_pool(node, commands);
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  const PoolParams params{quads_of(x, 1), quads_of(y, 1), node.params.pool->mode,
                          describe_sliding(x, y, node.params.pool->window, kQuad)};
  commands.add({pool_kernel(x.dtype == TENON_FLOAT64),
                divide_up(params.sliding.outputs.count, kBlockSize), kBlockSize},
               params);
}

void add_direct_convolution(const tenon_node& node, const tenon_operand& weight,
                            CommandList& commands) {
  const tenon_convolution_params& convolution = *node.params.convolution;
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  DirectConvolutionParams params{x.data,
                                 weight.data,
                                 elements_of(node.inputs[2]),
                                 elements_of(node.inputs[3]),
                                 elements_of(y),
                                 convolution.epilogue,
                                 weight.shape[1],
                                 FastDivmod<std::int64_t>(weight.shape[0] / convolution.groups),
                                 stride_of(node.inputs[2], 0)};
  copy_strides(weight, params.weight_strides);
  copy_strides(node.inputs[3], params.residual_strides);
  params.sliding = describe_sliding(x, y, convolution.window, 1);
  commands.add(
      {direct_convolution_kernel(x.dtype), divide_up(element_count(y), kBlockSize), kBlockSize},
      params);
}

}  // namespace tenon::cuda
