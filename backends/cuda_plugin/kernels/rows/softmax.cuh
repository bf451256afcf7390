// What the kernels for softmax have in common.
#pragma once

#include "backends/cuda_plugin/kernels/elements.cuh"

namespace tenon::cuda {

// exp(x), approximate for float16 results. An exact one would take longer than moving the data, and
// float16 cannot show the difference.
template <class Element>
__device__ float exp_for(float x) {
  return std::is_same_v<Element, __half> ? fast_exp2(x * kLog2E) : std::exp(x);
}

__device__ inline float warp_max(int lanes, float value) {
  return warp_reduce(value, lanes, [](float a, float b) { return fmaxf(a, b); });
}

// Calls `pick` with a value of the type, and with whether logarithms are wanted as a constant.
template <class Pick>
Kernel for_softmax(tenon_dtype dtype, bool logarithm, Pick pick) {
  return for_float_type(dtype, [&](auto type) {
    return logarithm ? pick(type, std::true_type()) : pick(type, std::false_type());
  });
}

}  // namespace tenon::cuda
