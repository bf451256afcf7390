// One quad of channels at several pixels: loading it, activating it in registers, and storing it.
//
// Unlike quads.cuh, these decide on the type and the alignment once for all the pixels, and keep
// the unaligned path in line. Channel counts such as 58 take that path in every warp.
#pragma once

#include <cstring>

#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/epilogue.cuh"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

inline constexpr int kNoPixel = -1;

// The quad at `offset` in each row of a matrix, which has only its first `size` elements. A row's
// pitch must fit 32 bits, in bytes.
class QuadColumn {
 public:
  __device__ QuadColumn(const Quads& matrix, int64_t offset, int64_t pitch, int size)
      : matrix_(matrix), offset_(offset), pitch_(static_cast<uint32_t>(pitch)), size_(size) {}

  // Starts to load the quad of each row. What is missing becomes zeros.
  template <class Element, int kCount>
  __device__ void fetch(const int (&rows)[kCount], QuadWords<Element> (&words)[kCount]) const {
    if (is_vector()) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        words[i] = {};
        if (rows[i] != kNoPixel)
          words[i] = *reinterpret_cast<QuadWords<Element>*>(at<Element>(rows[i]));
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      Element quad[kQuad] = {};
#pragma unroll
      for (int j = 0; j < kQuad; ++j) {
        if (rows[i] != kNoPixel && j < size_) quad[j] = at<Element>(rows[i])[j];
      }
      memcpy(&words[i], quad, sizeof quad);
    }
  }

  template <int kCount>
  __device__ void store(const int (&rows)[kCount], const Quad<float> (&quads)[kCount]) const {
    with_float_type(matrix_.dtype, [&]<class Element>(Element) {
      if (is_vector()) {
#pragma unroll
        for (int i = 0; i < kCount; ++i) {
          if (rows[i] != kNoPixel) store_quad(at<Element>(rows[i]), quads[i]);
        }
        return;
      }
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        Element* const quad = at<Element>(rows[i]);
#pragma unroll
        for (int j = 0; j < kQuad; ++j) {
          if (rows[i] != kNoPixel && j < size_) quad[j] = static_cast<Element>(quads[i][j]);
        }
      }
    });
  }

 private:
  __device__ bool is_vector() const {
    return matrix_.is_vector && size_ == kQuad;
  }

  template <class Element>
  __device__ Element* at(uint32_t row) const {
    char* const first = reinterpret_cast<char*>(&element<Element>(matrix_, offset_));
    return reinterpret_cast<Element*>(first + uint64_t{row} * (pitch_ * uint32_t{sizeof(Element)}));
  }

  const Quads& matrix_;
  int64_t offset_;
  uint32_t pitch_;
  int size_;
};

// Starts to load one element of float32 or a 16-bit float, for widen_bits.
__device__ inline uint32_t fetch_bits(const Elements& from, int64_t offset) {
  return from.dtype == TENON_FLOAT32 ? element<uint32_t>(from, offset)
                                     : element<std::uint16_t>(from, offset);
}

__device__ inline float widen_bits(const Elements& from, uint32_t bits) {
  if (from.dtype == TENON_FLOAT32) return __uint_as_float(bits);
  return from.dtype == TENON_FLOAT16 ? unpack_pair<__half>(bits).x
                                     : unpack_pair<__nv_bfloat16>(bits).x;
}

// As fast_gate, in half the instructions. Below the bound the sigmoid is 0, and so is the result.
__device__ inline float fast_silu(float x) {
  constexpr float kBound = -128;
  float sigmoid = 1 + fast_exp2(-kLog2E * x);
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(sigmoid));
  return max_nan(x, kBound) * sigmoid;
}

namespace slow {

__device__ __noinline__ inline float4 activate_curve(float4 x, tenon_activation activation) {
  const auto each = [&](auto curve) {
    return float4{curve(x.x), curve(x.y), curve(x.z), curve(x.w)};
  };
  if (activation == TENON_ACTIVATION_SILU) return each([](float a) { return backend::silu(a); });
  if (activation == TENON_ACTIVATION_GELU) return each([](float a) { return backend::gelu(a); });
  return each([](float a) { return backend::gelu_tanh(a); });
}

}  // namespace slow

// Only work on 16-bit inputs takes the fast forms of SiLU and GELU. Those of the other activations
// are exact.
template <class Input, int kCount>
__device__ void activate_quads(Quad<float> (&quads)[kCount], const tenon_epilogue& epilogue) {
  const auto map = [&](auto function) {
#pragma unroll
    for (int i = 0; i < kCount * kQuad; ++i) {
      quads[i / kQuad][i % kQuad] = function(quads[i / kQuad][i % kQuad]);
    }
  };
  const tenon_activation activation = epilogue.activation;
  const bool is_curve = activation == TENON_ACTIVATION_SILU ||
                        activation == TENON_ACTIVATION_GELU ||
                        activation == TENON_ACTIVATION_GELU_TANH;
  if (sizeof(Input) == sizeof(float) && is_curve) {
#pragma unroll
    for (Quad<float>& quad : quads) {
      const float4 y = slow::activate_curve({quad[0], quad[1], quad[2], quad[3]}, activation);
      quad = {y.x, y.y, y.z, y.w};
    }
  } else if (activation == TENON_ACTIVATION_SILU) {
    map([](float x) { return fast_silu(x); });
  } else {
    with_fast_activation(epilogue, map);
  }
}

}  // namespace tenon::cuda
