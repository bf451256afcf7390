// The parameters and limits of the kernels for softmax and normalisation.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kMostRowThreads = 512;
inline constexpr int kMostCachedQuads = 4;

struct RowParams {
  Quads x, y;
  std::int64_t length;
  FastDivmod<int> lanes;  // Threads to a row: a power of two up to 32, or whole blocks.
  bool logarithm;
  FastDivmod<int> blocks;  // The blocks that share a long row.
  int kept_runs;           // Runs of a long row that each thread keeps in shared memory.

  Quads weight, bias;
  bool has_constant_weights;
  bool center;
  bool reverses_rows;
  bool is_in_phase;  // Each row of y starts as far from an aligned quad as its row of x.
  double epsilon;

  Indexer<2> rows;
};

// The general kernels. Each thread keeps 1 or kMostCachedQuads quads in registers; with doubles,
// always 1.
Kernel softmax_kernel(bool in_doubles, int cached_quads);
Kernel normalize_kernel(bool in_doubles, int cached_quads);

// Short rows hold floats with a step of 1, lie evenly apart, and fit in the registers of one warp.
inline constexpr int kLongestShortRow = 1024;
inline constexpr int kShortRowThreads = 128;

// Whether the weights fit in shared memory. Rows with edges need a copy for each way of cutting
// them, and if those are long only Hopper has the room.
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

// Register-resident normalisation. Aligned rows are of whole and aligned quads. For others, the
// grid must take a multiple of kQuad rows at a time.
inline constexpr int kLongestRegisterRow = 8 * kLongestShortRow;
Kernel register_normalize_kernel(int lanes, int quads_per_lane, bool is_aligned);

// Register-resident softmax, for short rows that are in phase.
inline constexpr int kMostQuadsPerLane = kLongestShortRow / kQuad / kWarpSize;
Kernel short_softmax_kernel(tenon_dtype dtype, int quads_per_lane, bool logarithm);

// Long rows must be in phase too, but need not lie evenly apart. A thread takes runs of this many
// quads.
inline constexpr int kLongRowQuadsInFlight = 6;
inline constexpr int kLongRowBlocks = 2;
inline constexpr std::int64_t kLongestLongRow = std::int64_t{1} << 30;
Kernel long_softmax_kernel(tenon_dtype dtype);
Kernel long_normalize_kernel(tenon_dtype dtype);

// Strided softmax takes float rows with any step. A block has a power of two of threads, and of
// lanes to a row.
inline constexpr int kMostStridedValues = 32;  // The most values that one lane holds.
inline constexpr int kLongestStridedRow = kWarpSize * kMostStridedValues;
Kernel strided_softmax_kernel(tenon_dtype dtype, int values_per_lane, bool logarithm);

// The kernels for the rows that narrow_rows.hpp describes.
Kernel narrow_softmax_kernel(tenon_dtype dtype, bool logarithm);
Kernel narrow_normalize_kernel();

}  // namespace tenon::cuda
