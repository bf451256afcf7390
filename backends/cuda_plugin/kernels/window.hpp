// The parameters of direct convolution, in which a thread slides a window over x.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kSpaceRank = 3;  // Two dimensions of space are given a third of size 1.

struct WindowAxis {
  std::int64_t size, x_stride;
  std::int64_t taps, stride, dilation, pad_before, pad_after;
};

// What the indexer of an output gives: its offset in y, and its coordinates.
enum WindowPlace { kPlaceOffset, kPlaceImage, kPlaceChannel, kPlaceSpace };
inline constexpr int kPlaceCount = kPlaceSpace + kSpaceRank;

struct SlidingWindow {
  WindowAxis axes[kSpaceRank];
  std::int64_t x_image_stride, x_channel_stride;
  QuadIndexer<kPlaceCount> outputs;  // In the order of y's memory.
};

// Outputs come in quads if `width` is kQuad and y's channels are innermost.
SlidingWindow describe_sliding(const tenon_operand& x, const tenon_operand& y,
                               const tenon_window& window, int width);

struct DirectConvolutionParams {
  const void* x;
  const void* weight;
  Elements bias, residual, y;
  tenon_epilogue epilogue;
  std::int64_t group_inputs;
  FastDivmod<std::int64_t> group_outputs;
  std::int64_t bias_stride;
  std::int64_t weight_strides[2 + kSpaceRank];
  std::int64_t residual_strides[2 + kSpaceRank];
  SlidingWindow sliding;
};

Kernel direct_convolution_kernel(tenon_dtype dtype);

class CommandList;

// Appends a direct convolution, which takes any strides. `weight` stands for the node's, which may
// be packed.
void add_direct_convolution(const tenon_node& node, const tenon_operand& weight,
                            CommandList& commands);

}  // namespace tenon::cuda
