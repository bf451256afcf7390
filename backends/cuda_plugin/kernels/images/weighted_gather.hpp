// The parameters of weighted_gather.cu.
#pragma once

#include <cstdint>

#include "backends/common/images.hpp"
#include "backends/cuda_plugin/kernels/images/channels.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

// The taps along one dimension of space.
struct GatherTable {
  const std::int32_t* indices;
  const void* weights;
  std::int64_t index_stride, weight_stride;  // From tap to tap.
  std::int64_t x_stride;
  int taps, size;
};

struct WeightedGatherParams {
  const void* x;
  void* y;
  ChannelLayout channels;
  bool sums;
  int rank;  // Of space.
  GatherTable tables[backend::kMostGatherDimensions];
  Indexer<backend::kGatherOperands> positions;
  // Neighbouring threads take the groups of channels of one position, or else positions.
  bool has_inner_channels;
  FastDivmod<std::int64_t> inner_count;
};

Kernel weighted_gather_kernel(tenon_dtype dtype, bool loads_vectors);

}  // namespace tenon::cuda
