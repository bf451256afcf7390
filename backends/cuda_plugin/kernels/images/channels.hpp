// How the threads of pools and weighted gathers divide the channels of [N, C, ...] among them.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

// The channels in one load: a chunk's worth, but no more than registers hold well as floats.
TENON_HOST_DEVICE constexpr int vector_width(int element_bytes) {
  return kChunkBytes / (element_bytes < 2 ? 2 : element_bytes);
}

// Whether `dimension` can be moved in aligned vectors of `width` elements.
bool has_vectors(const tenon_operand& operand, int dimension, int width);

struct ChannelLayout {
  ChannelLayout(const tenon_operand& x, const tenon_operand& y, bool allows_vectors);

  std::int64_t count;
  std::int64_t x_stride, y_stride;
  bool loads_vectors, stores_vectors;  // Never for float64.
  std::int64_t groups;                 // A thread takes one.
};

}  // namespace tenon::cuda
