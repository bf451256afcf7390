// Strided matrices, and the forward substitution that Cholesky and triangular solves share.
#pragma once

#include "backends/cuda_plugin/kernels/device.cuh"
#include "backends/cuda_plugin/kernels/linalg/linalg.hpp"

namespace tenon::cuda {

template <class T>
class StridedMatrix {
 public:
  __device__ StridedMatrix(const MatrixStack& stack, int64_t index)
      : data_(static_cast<T*>(stack.data) + index * stack.matrix_stride),
        row_stride_(stack.row_stride),
        column_stride_(stack.column_stride) {}

  __device__ T& operator()(int64_t row, int64_t column) const {
    return data_[row * row_stride_ + column * column_stride_];
  }

  // The block calls visit(row, column) for each element, in an order that coalesces its accesses.
  template <class Visit>
  __device__ void for_each(int rows, int columns, Visit visit) const {
    const bool is_row_major = abs(column_stride_) <= abs(row_stride_);
    const unsigned run = is_row_major ? columns : rows;
#pragma unroll 4
    for (unsigned i = threadIdx.x; i < rows * columns; i += blockDim.x) {
      const int outer = i / run;
      const int inner = i % run;
      visit(is_row_major ? outer : inner, is_row_major ? inner : outer);
    }
  }

 private:
  T* data_;
  int64_t row_stride_;
  int64_t column_stride_;
};

// Which of the block's vectors this thread has a share of.
__device__ inline int vector_index() {
  return threadIdx.x / kLanesPerVector;
}

// The position in that vector of the element that this thread holds in a slot.
__device__ inline int position_of(int slot) {
  return slot * kLanesPerVector + threadIdx.x % kLanesPerVector;
}

// Replaces the first `size` elements of each vector b by those of the x for which a x = b. Every
// lane of the warp must call it. below(i, j) is a's element, for any i in a slot that is in use,
// and divide(value, j) divides by the one on its diagonal.
template <class T, int kSlots, class Below, class Divide>
__device__ void substitute_forward(T (&vector)[kSlots], int size, Below below, Divide divide) {
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    const int end = min(size, (slot + 1) * kLanesPerVector);
#pragma unroll 1
    for (int j = slot * kLanesPerVector; j < end; ++j) {
      const T solved = divide(__shfl_sync(kFullMask, vector[slot], j, kLanesPerVector), j);
      const T reduced = fma(-below(position_of(slot), j), solved, vector[slot]);
      if (position_of(slot) >= j) vector[slot] = position_of(slot) == j ? solved : reduced;
#pragma unroll
      for (int later = slot + 1; later < kSlots; ++later) {
        if (later * kLanesPerVector >= size) continue;
        vector[later] = fma(-below(position_of(later), j), solved, vector[later]);
      }
    }
  }
}

}  // namespace tenon::cuda
