// The epilogue of a product or convolution, for one element.
#pragma once

#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/elements.cuh"

namespace tenon::cuda {

template <class T>
__device__ T apply_epilogue(T sum, const Elements& bias, int64_t bias_offset,
                            const Elements& residual, int64_t residual_offset,
                            const tenon_epilogue& epilogue) {
  if constexpr (std::is_floating_point_v<T>) {
    if (bias.data != nullptr) sum += load<T>(bias, bias_offset);
    if (residual.data != nullptr) sum += load<T>(residual, residual_offset);
    return backend::activate(sum, epilogue);
  } else {
    return sum;
  }
}

}  // namespace tenon::cuda
