// The parameters of the reduction kernels. In the general one a thread keeps four totals: of four
// outputs if its quads run across the reduction, and otherwise four parts of one.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

TENON_HOST_DEVICE constexpr bool finds_positions(tenon_combiner combiner) {
  return combiner == TENON_COMBINE_ARGMAX || combiner == TENON_COMBINE_ARGMIN;
}

struct ReduceParams {
  Quads x;
  Quads y;  // Null in a pass that finds positions and is the last.
  tenon_combiner combiner;
  // Whether a quad spans four outputs, and not four terms of one.
  bool is_across;
  int lanes;             // Threads that share an output: a power of two.
  std::int64_t divisor;  // The count that a mean divides by, or 0.

  // A long reduction is split into parts, whose results lie `part_stride` apart, and a second pass
  // combines those. It looks its positions up in the first's, which lie as its x does.
  FastDivmod<std::int64_t> parts;
  std::int64_t part_size;
  std::int64_t part_stride;
  std::int64_t* positions;
  const std::int64_t* earlier_positions;

  QuadIndexer<2> kept;
  QuadIndexer<1> reduced;
};

Kernel reduce_kernel(tenon_dtype value_type, bool has_positions);

// The parameters for short and narrow rows, which hold floats with a step of 1.
struct ShortReduceParams {
  Elements x, y;
  std::int64_t x_pitch, y_pitch;
  std::int64_t rows;
  int length;
  tenon_combiner combiner;
};

inline constexpr int kShortReduceThreads = 128;
inline constexpr int kMostShortReduceQuads = 12;  // The most quads that one lane takes.
inline constexpr int kLongestShortReduce = kWarpSize * kMostShortReduceQuads * kQuad;

// A lane with few quads of each row takes several rows at once, to keep this many loads going.
inline constexpr int kQuadsInFlight = 8;

TENON_HOST_DEVICE constexpr int short_rows_at_once(int quads_per_lane) {
  return quads_per_lane < kQuadsInFlight ? kQuadsInFlight / quads_per_lane : 1;
}

// How the lanes of a warp share a short row.
struct ShortRowShare {
  int lanes;
  int quads_per_lane;
};

// Those that have kernels, the smallest first.
inline constexpr ShortRowShare kShortRowShares[] = {{8, 2},
                                                    {8, 4},
                                                    {8, kQuadsInFlight},
                                                    {16, kQuadsInFlight},
                                                    {kWarpSize, kQuadsInFlight},
                                                    {kWarpSize, kMostShortReduceQuads}};

Kernel short_reduce_kernel(int lanes, int quads_per_lane, bool has_positions);

// The kernel for the rows that narrow_rows.hpp describes.
Kernel narrow_reduce_kernel();

}  // namespace tenon::cuda
