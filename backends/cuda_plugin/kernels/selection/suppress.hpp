// The parameters of non-maximum suppression. A tile is 32 boxes, counted from the first of all.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

inline constexpr int kSuppressThreads = kWarpSize * kWarpSize;
// With an overlap matrix, a block keeps a bit for each box in shared memory.
inline constexpr int kMostMatrixBoxes = 1 << 17;

struct Box {
  float low[2];
  float high[2];
};

struct SuppressParams {
  const Box* boxes;
  const std::int64_t* groups;
  std::int64_t box_count;
  std::int64_t* picks;
  std::int64_t most_picks;
  float max_overlap;
  // The band of boxes that this launch takes. It starts on a tile.
  std::int64_t band_begin;
  std::int64_t band_end;

  // One of these two is null. The matrix has a row for each box of the band, with a word for each
  // earlier tile of its group and a bit for each box there that it overlaps. Each group lists the
  // boxes that it keeps from the position of its first box on.
  std::uint32_t* matrix;
  Box* kept;
};

// A warp for each box of the band.
Kernel overlap_matrix_kernel();
// A block for each group.
Kernel suppress_kernel();

}  // namespace tenon::cuda
