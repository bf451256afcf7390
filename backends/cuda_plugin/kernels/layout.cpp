#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {

View::View(const tenon_operand& operand) : tenon_operand(operand) {
  if (!is_present(operand)) rank = 0;
  std::copy_n(operand.shape, rank, shape_.begin());
  std::copy_n(operand.strides, rank, strides_.begin());
  shape = shape_.data();
  strides = strides_.data();
}

View& View::resize(int dimension, std::int64_t size) {
  shape_[dimension] = size;
  return *this;
}

View& View::restride(int dimension, std::int64_t stride) {
  strides_[dimension] = stride;
  return *this;
}

View& View::split(int dimension, std::int64_t parts) {
  std::shift_right(shape_.begin() + dimension, shape_.end(), 1);
  std::shift_right(strides_.begin() + dimension, strides_.end(), 1);
  ++rank;
  const std::int64_t rest = shape_[dimension + 1] / parts;
  resize(dimension, parts).restride(dimension, rest * strides_[dimension + 1]);
  return resize(dimension + 1, rest);
}

View& View::move_last(int dimension) {
  if (dimension >= rank) return *this;
  for (auto* values : {shape_.data(), strides_.data()}) {
    std::rotate(values + dimension, values + dimension + 1, values + rank);
  }
  return *this;
}

View& View::make_row_major() {
  for (int d = 0; d < rank; ++d) {
    strides_[d] = element_count(*this, d + 1, rank);
  }
  return *this;
}

View& View::drop_repeats(int count) {
  for (int d = 0; d < count; ++d) {
    if (strides_[d] == 0) shape_[d] = 1;
  }
  return *this;
}

View& View::repeat_to(const std::int64_t* sizes) {
  for (int d = 0; d < rank; ++d) {
    if (shape_[d] == 1 && sizes[d] != 1) strides_[d] = 0;
    shape_[d] = sizes[d];
  }
  return *this;
}

std::int64_t stride_of(const tenon_operand& operand, int dimension) {
  if (!is_present(operand) || operand.rank == 0) return 0;
  if (dimension < 0) dimension += operand.rank;
  return operand.shape[dimension] == 1 ? 0 : operand.strides[dimension];
}

bool has_aligned_runs(const tenon_operand& operand, int dimension, int elements) {
  if (operand.rank == 0) return false;
  if (dimension < 0) dimension += operand.rank;
  for (int d = 0; d < operand.rank; ++d) {
    if (d != dimension && stride_of(operand, d) % elements != 0) return false;
  }
  return backend::has_unit_stride(operand, dimension);
}

Quads quads_of(const tenon_operand& operand, int dimension) {
  const bool is_vector = is_present(operand) && has_aligned_runs(operand, dimension, kQuad) &&
                         is_aligned(operand.data, kQuad * size_of(operand.dtype));
  return {elements_of(operand), is_vector, stride_of(operand, dimension)};
}

}  // namespace tenon::cuda
