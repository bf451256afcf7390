// Softmax and normalisation, which make several passes over each row.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kMostRowThreads = 512;
inline constexpr int kMostCachedQuads = 4;

struct RowParams {
  Quads x, y;
  std::int64_t length;
  Divisor<int> lanes;  // Threads to a row: a power of two within a warp, or else the whole block.
  bool logarithm;

  Quads weight, bias;
  bool has_constant_weights;
  bool center;
  bool goes_back;
  double epsilon;

  Indexer<2> rows;
};

// Each thread keeps 1 or kMostCachedQuads quads in registers; with doubles, always 1.
Kernel softmax_kernel(bool in_doubles, int cached_quads);
Kernel normalize_kernel(bool in_doubles, int cached_quads);

// For float rows with a step of 1, that lie evenly apart.
inline constexpr int kLongestShortRow = 1024;
inline constexpr int kShortRowThreads = 128;

// How many blocks a multiprocessor holds. Some GPUs have threads for only eight.
inline constexpr int kShortSoftmaxBlocks = 8;
TENON_HOST_DEVICE constexpr int short_normalize_blocks(int architecture, std::int64_t length) {
  if (architecture == kHopper && length <= 512) return length <= 256 ? 16 : 10;
  return length <= 768 ? 8 : 6;
}

// Holds a row in registers. Aligned rows are of whole and aligned quads.
inline constexpr int kLongestHeldRow = kMostRowThreads / kWarpSize * kLongestShortRow;
Kernel held_normalize_kernel(int length, bool is_aligned);

// For rows of x and y that start equally far from an aligned quad.
inline constexpr int kMostQuadsPerLane = kLongestShortRow / kQuad / kWarpSize;
Kernel short_softmax_kernel(tenon_dtype dtype, int quads_per_lane);  // Not for logarithms.

// The same for longer rows, which may lie anywhere. A block takes one.
inline constexpr int kLongRowQuadsInFlight = 6;
inline constexpr std::int64_t kLongestLongRow = std::int64_t{1} << 30;
Kernel long_softmax_kernel(tenon_dtype dtype);

}  // namespace tenon::cuda
