// The parameters of one round of selection, which keeps the best k of each segment of each row.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/sort.hpp"

namespace tenon::cuda {

inline constexpr int kSelectThreads = 512;
inline constexpr int kMostCachedKeys = 6144;  // As many of a segment's keys stay in shared memory.

struct SelectParams {
  SortRows rows;
  int k;
  int segment_size;
  FastDivmod<std::int64_t> segments;  // In a row.
  std::int64_t* survivors;            // The candidates of the next round.
  std::int64_t survivors_per_row;
};

Kernel select_kernel();

}  // namespace tenon::cuda
