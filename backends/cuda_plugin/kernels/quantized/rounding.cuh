// Rounds floats to 8 bits, with a scale and a zero point that are given or that follow from a
// range.
#pragma once

#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/quantized/integer.hpp"

namespace tenon::cuda {

template <class T>
__device__ T value_or(const T* address, T if_absent) {
  return address != nullptr ? *address : if_absent;
}

__device__ inline int integer_of(std::uint8_t byte, bool is_signed) {
  return is_signed ? static_cast<std::int8_t>(byte) : byte;
}

struct ScaleAndZero {
  float scale;
  int zero;
};

__device__ inline ScaleAndZero read(const Quantization& q) {
  return {value_or(q.scale, 1.0F), integer_of(value_or<std::uint8_t>(q.zero, 0), q.is_signed)};
}

__device__ __noinline__ inline float4 divide_out_of_line(float4 x, float divisor) {
  return {x.x / divisor, x.y / divisor, x.z / divisor, x.w / divisor};
}

// Computes saturate(round_half_even(x / scale) + zero).
class Quantizer {
 public:
  Quantizer() = default;
  __device__ Quantizer(const ScaleAndZero& q, bool is_signed)
      : scale_(q.scale),
        reciprocal_(1 / q.scale),
        lowest_((is_signed ? INT8_MIN : 0) - q.zero),
        zero_(q.zero) {}
  __device__ explicit Quantizer(const Quantization& q) : Quantizer(read(q), q.is_signed) {}

  // Four bytes, with the first in the lowest place.
  __device__ uint32_t operator()(const Quad<float>& x) const {
    constexpr int kLowestBytes = 0x40;
    constexpr int kLowHalves = 0x5410;
    float4 q{divide(x[0]), divide(x[1]), divide(x[2]), divide(x[3])};
    if (__builtin_expect(!isfinite(q.x + q.y + q.z + q.w), false)) {
      q = divide_out_of_line({x[0], x[1], x[2], x[3]}, scale_);
    }
    return __byte_perm(__byte_perm(round(q.x), round(q.y), kLowestBytes),
                       __byte_perm(round(q.z), round(q.w), kLowestBytes), kLowHalves);
  }

  __device__ void store(const Quads& to, int64_t offset, int size, const Quad<float>& x) const {
    const uint32_t bytes = (*this)(x);
    std::uint8_t* const first = &element<std::uint8_t>(to, offset);
    if (to.is_vector && size == kQuad) {
      *reinterpret_cast<uint32_t*>(first) = bytes;
      return;
    }
#pragma unroll 1
    for (int i = 0; i < size; ++i) {
      first[i * to.step] = bytes >> 8 * i;
    }
  }

 private:
  __device__ float divide(float x) const {
    return fast_divide(x, scale_, reciprocal_);
  }

  // The result is in the lowest byte.
  __device__ uint32_t round(float quotient) const {
    constexpr float kRounder = 0x1.8p23F;  // Adding it leaves a rounded integer in the lowest bits.
    const float saturated = fminf(fmaxf(quotient, lowest_), lowest_ + UINT8_MAX);
    return __float_as_uint(saturated + kRounder) + zero_;
  }

  float scale_, reciprocal_, lowest_;
  int zero_;
};

__device__ inline Range join(const Range& a, const Range& b) {
  return {max_nan(a.below, b.below), max_nan(a.above, b.above)};
}

__device__ inline Range join(Range range, const Quad<float>& values) {
  for (const float x : values.values) {
    range = join(range, Range{-x, x});
  }
  return range;
}

__device__ inline Range join_in_warp(const Range& range) {
  const auto greater = [](float a, float b) { return max_nan(a, b); };
  return {warp_reduce(range.below, kWarpSize, greater),
          warp_reduce(range.above, kWarpSize, greater)};
}

// Every lane of the warp must call it.
__device__ inline Range join_all(const Range* ranges, int count) {
  Range range{};
#pragma unroll 4
  for (int i = lane_index(); i < count; i += kWarpSize) {
    range = join(range, ranges[i]);
  }
  return join_in_warp(range);
}

// Every thread of the block must call it, and only once.
__device__ inline Range join_in_block(const Range& range) {
  __shared__ Range of_warps[kWarpSize];
  const Range of_warp = join_in_warp(range);
  if (lane_index() == 0) of_warps[warp_index()] = of_warp;
  __syncthreads();
  return join_in_warp(lane_index() < blockDim.x / kWarpSize ? of_warps[lane_index()] : Range{});
}

// Of uint8. A scale of NaN makes every result of the product NaN.
__device__ inline ScaleAndZero quantization_for(const Range& range) {
  const float width = range.above + range.below;
  if (!isfinite(width)) return {nanf(""), 0};
  if (width == 0) return {1, 0};
  const float scale = width / UINT8_MAX;
  return {scale, min(__float2int_rn(range.below / scale), UINT8_MAX)};
}

}  // namespace tenon::cuda
