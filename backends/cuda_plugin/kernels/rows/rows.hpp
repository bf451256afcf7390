// Softmax and normalisation, which make several passes over each row.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kMostRowThreads = 512;
inline constexpr int kMostCachedQuads = 4;

struct RowParams {
  Quads x, y;
  std::int64_t length;
  FastDivmod<int> lanes;  // Threads to a row: a power of two within a warp, or else its blocks'.
  bool logarithm;
  FastDivmod<int> blocks;  // To a long row.
  int kept_runs;           // By each of its threads, in shared memory.

  Quads weight, bias;
  bool has_constant_weights;
  bool center;
  bool reverses_rows;
  bool is_in_phase;  // Each row of y starts as far from an aligned quad as its row of x.
  double epsilon;

  Indexer<2> rows;
};

// Each thread keeps 1 or kMostCachedQuads quads in registers; with doubles, always 1.
Kernel softmax_kernel(bool in_doubles, int cached_quads);
Kernel normalize_kernel(bool in_doubles, int cached_quads);

// For float rows with a step of 1, that lie evenly apart.
inline constexpr int kLongestShortRow = 1024;
inline constexpr int kShortRowThreads = 128;

// Rows with edges need a copy of the weights for each way of cutting them. If those are long, only
// Hopper has the shared memory.
TENON_HOST_DEVICE constexpr bool can_share_weights(int architecture, int lanes, bool is_aligned) {
  return is_aligned || lanes < kWarpSize || architecture == kHopper;
}

// How many blocks a multiprocessor holds. Some GPUs have threads for only eight.
inline constexpr int kShortSoftmaxBlocks = 8;
TENON_HOST_DEVICE constexpr int short_normalize_blocks(int architecture, int lanes, int quads,
                                                       bool is_aligned) {
  if (!can_share_weights(architecture, lanes, is_aligned)) return 4;
  if (architecture == kHopper && is_aligned && lanes == kWarpSize && quads <= 4) return 10;
  return quads <= (is_aligned ? 6 : 4) ? 8 : 6;
}

// Holds a row in registers. Aligned rows are of whole and aligned quads. For others, the grid
// must take a multiple of kQuad rows at a time.
inline constexpr int kLongestRegisterRow = 8 * kLongestShortRow;
Kernel register_normalize_kernel(int lanes, int quads_per_lane, bool is_aligned);

// For rows that are in phase.
inline constexpr int kMostQuadsPerLane = kLongestShortRow / kQuad / kWarpSize;
Kernel short_softmax_kernel(tenon_dtype dtype, int quads_per_lane, bool logarithm);

// The same for longer rows, which may lie anywhere. A thread takes runs of this many quads.
inline constexpr int kLongRowQuadsInFlight = 6;
inline constexpr int kLongRowBlocks = 2;
inline constexpr std::int64_t kLongestLongRow = std::int64_t{1} << 30;
Kernel long_softmax_kernel(tenon_dtype dtype);
Kernel long_normalize_kernel(tenon_dtype dtype);

// For float rows with any step. A block has a power of two of threads, and of lanes to a row.
inline constexpr int kMostStridedValues = 32;  // For each lane.
inline constexpr int kLongestStridedRow = kWarpSize * kMostStridedValues;
Kernel strided_softmax_kernel(tenon_dtype dtype, int values_per_lane, bool logarithm);

// For the rows of narrow_rows.hpp.
Kernel narrow_softmax_kernel(tenon_dtype dtype, bool logarithm);
Kernel narrow_normalize_kernel();

}  // namespace tenon::cuda
