// The parameters of the group normalisation kernel.
//
// It sees each image as a matrix, in which a group is some neighbouring columns. With channels
// last, the rows are the pixels and the columns the channels. In the planar, row-major layout each
// group is four columns wide, and its rows are its successive quads.
#pragma once

#include <cstdint>

#include "backends/common/group_norm.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

// A slab is the whole groups that one block takes. A thread has one quad of its columns.
inline constexpr int kMostSlabColumns = kBlockSize * kQuad;

inline constexpr int kResidentGroupBlocks = 4;  // On one multiprocessor.

// Shared memory has an array of the slab's channels for each term, and one for the mean.
inline constexpr int kMeanArray = backend::kGroupTermCount;
inline constexpr int kChannelArrays = kMeanArray + 1;

struct SlabMatrix : Quads {
  std::int64_t image_stride, slab_stride, pitch;
};

struct ChannelTerm : Elements {
  std::int64_t image_stride, channel_stride;
};

// The sums of a group's values and of their squares. Their difference in the variance would cancel
// in float32, but float64 has digits to spare for any mean that leaves the values some.
struct alignas(kChunkBytes) GroupTotals {
  double values, squares;
};

struct GroupNormParams {
  SlabMatrix x, y;
  ChannelTerm terms[backend::kGroupTermCount];
  float epsilon;
  tenon_epilogue epilogue;

  int rows, columns, groups;
  int slab_columns, slab_groups, split_rows;
  int rows_at_once;
  FastDivmod<int> slabs, splits, slab_quads, group_columns, group_channels;
  double inverse_count;  // Of a group's values.
  int group_lane_bits;   // log2 of the threads that sum one group's totals.
  int group_warps;       // The warps that those lie in.
  int array_pitch;

  bool is_planar;
  FastDivmod<int> channel_rows;  // If it is planar.

  // With several splits, one launch measures and the next normalises.
  bool measures, normalizes;
  GroupTotals* split_totals;  // [image, group, split]
};

Kernel group_norm_kernel(tenon_dtype dtype);

}  // namespace tenon::cuda
