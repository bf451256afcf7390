#include "backends/cuda_plugin/kernels/images/channels.hpp"

#include <algorithm>

#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {

bool has_vectors(const tenon_operand& operand, int dimension, int width) {
  return operand.shape[dimension] % width == 0 && has_aligned_runs(operand, dimension, width) &&
         is_aligned(operand.data, std::min(width * size_of(operand.dtype), kChunkBytes));
}

ChannelLayout::ChannelLayout(const tenon_operand& x, const tenon_operand& y, bool allows_vectors)
    : count(x.shape[1]), x_stride(stride_of(x, 1)), y_stride(stride_of(y, 1)) {
  const int width = vector_width(size_of(x.dtype));
  loads_vectors = allows_vectors && x.dtype != TENON_FLOAT64 && has_vectors(x, 1, width);
  stores_vectors = loads_vectors && has_vectors(y, 1, width);
  groups = divide_up(count, loads_vectors ? width : kQuad);
}

}  // namespace tenon::cuda
