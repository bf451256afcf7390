// Depthwise convolution, in which each channel has a filter of its own: see depthwise.cu.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/convolution/halo.hpp"

namespace tenon::cuda {

struct DepthwiseParams {
  HaloParams halo;
  int tap_quads;  // The pitch of the packed weights, which are float32 [tap, channel].
  FastDivmod<int> slab_quads;
  int runs;          // In a tile.
  int runs_at_once;  // Each by a thread for each quad of the slab.
  int tile_start;    // In shared memory, where it follows the bias and the weights.
};

// The lengths of a run, which is the outputs of one row that a thread computes together.
inline constexpr int kShortRun = 2;
inline constexpr int kMiddleRun = 4;
inline constexpr int kLongRun = 7;

inline constexpr int kMostDepthwiseThreads = 128;

Kernel depthwise_convolution_kernel(tenon_dtype dtype, int run);

struct PackTapsParams {
  Elements weight;
  std::int64_t channel_stride, down_stride, across_stride;
  int channels, padded_channels;
  int window_width, taps;
  float* packed;
};

// A thread makes one element.
Kernel pack_taps_kernel();

class CommandList;
struct GpuInfo;

// Says whether the kernel takes the node, and if so states its needs for the factors.
bool query_depthwise(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs);
void add_depthwise(const GpuInfo& gpu, const tenon_node& node, CommandList& commands);
void add_pack_taps(const tenon_node& pack, CommandList& commands);

}  // namespace tenon::cuda
