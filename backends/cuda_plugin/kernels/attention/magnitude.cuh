// The largest magnitude among chunks of floats.
#pragma once

#include "backends/cuda_plugin/kernels/elements.cuh"

namespace tenon::cuda {

// It compares bits, which puts NaN above infinity.
template <class Element>
class LargestMagnitude {
 public:
  __device__ void add(const uint4& chunk) {
    add_word(chunk.x);
    add_word(chunk.y);
    add_word(chunk.z);
    add_word(chunk.w);
  }

  __device__ float value() const {
    if constexpr (sizeof(Element) == 2) {
      const float2 pair = unpack_pair<Element>(bits_);
      return max_nan(pair.x, pair.y);
    } else {
      return __uint_as_float(bits_);
    }
  }

 private:
  __device__ void add_word(uint32_t word) {
    bits_ =
        sizeof(Element) == 2 ? __vmaxu2(bits_, word & 0x7fff7fff) : max(bits_, word & 0x7fffffff);
  }

  uint32_t bits_ = 0;
};

__device__ inline float warp_max_nan(float value) {
  return warp_reduce(value, kWarpSize, [](float a, float b) { return max_nan(a, b); });
}

}  // namespace tenon::cuda
