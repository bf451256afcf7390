// Loads and stores whose element type is a run-time switch, which keeps the kernels few.
//
// T is a value type. float covers the 16-bit floats and float32, double every floating type, and
// the 64-bit integers every other type. Each of them also covers bool.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "backends/cuda_plugin/kernels/device.cuh"

namespace tenon::cuda {

template <class Element>
__device__ Element& element(const Elements& elements, int64_t offset) {
  return static_cast<Element*>(elements.data)[offset];
}

template <class T>
__device__ T load(const Elements& from, int64_t offset) {
  if (from.dtype == TENON_BOOL) return element<std::uint8_t>(from, offset) != 0;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::is_same_v<T, double> && from.dtype == TENON_FLOAT64) return element<T>(from, offset);
    if (from.dtype == TENON_FLOAT32) return element<float>(from, offset);
    if (from.dtype == TENON_FLOAT16) return __half2float(element<__half>(from, offset));
    return __bfloat162float(element<__nv_bfloat16>(from, offset));
  } else {
    switch (from.dtype) {
      case TENON_INT8: return element<std::int8_t>(from, offset);
      case TENON_INT16: return element<std::int16_t>(from, offset);
      case TENON_INT32: return element<std::int32_t>(from, offset);
      case TENON_UINT8: return element<std::uint8_t>(from, offset);
      case TENON_UINT16: return element<std::uint16_t>(from, offset);
      case TENON_UINT32: return element<uint32_t>(from, offset);
      default: return element<T>(from, offset);
    }
  }
}

__device__ inline int64_t load_index(const Elements& indices, int64_t offset) {
  return indices.dtype == TENON_INT32 ? element<std::int32_t>(indices, offset)
                                      : element<int64_t>(indices, offset);
}

template <class T>
__device__ void store(const Elements& to, int64_t offset, T value) {
  if (to.dtype == TENON_BOOL) {
    element<std::uint8_t>(to, offset) = value != 0;
  } else if constexpr (std::is_floating_point_v<T>) {
    if (std::is_same_v<T, double> && to.dtype == TENON_FLOAT64) {
      element<T>(to, offset) = value;
    } else if (to.dtype == TENON_FLOAT32) {
      element<float>(to, offset) = value;
    } else if (to.dtype == TENON_FLOAT16) {
      element<__half>(to, offset) = __float2half_rn(value);
    } else {
      element<__nv_bfloat16>(to, offset) = __float2bfloat16_rn(value);
    }
  } else {
    switch (to.dtype) {
      case TENON_INT8:
      case TENON_UINT8: element<std::uint8_t>(to, offset) = value; break;
      case TENON_INT16:
      case TENON_UINT16: element<std::uint16_t>(to, offset) = value; break;
      case TENON_INT32:
      case TENON_UINT32: element<uint32_t>(to, offset) = value; break;
      default: element<T>(to, offset) = value;
    }
  }
}

// Calls `use` with a value of the type, which is float32 or a 16-bit float.
template <class Use>
__device__ void with_float_type(tenon_dtype dtype, Use use) {
  if (dtype == TENON_FLOAT16) {
    use(__half{});
  } else if (dtype == TENON_FLOAT32) {
    use(float{});
  } else {
    use(__nv_bfloat16{});
  }
}

// The instance of a kernel for float32 or a 16-bit float. `pick` is called with a value of the
// type.
template <class Pick>
Kernel for_float_type(tenon_dtype dtype, Pick pick) {
  if (dtype == TENON_FLOAT16) return pick(__half{});
  return dtype == TENON_FLOAT32 ? pick(float{}) : pick(__nv_bfloat16{});
}

// Rounds two floats to a pair of 16-bit ones, with the first in the low half.
template <class Element>
__device__ uint32_t pack_pair(float first, float second) {
  if constexpr (std::is_same_v<Element, __half>) {
    return detail::bit_cast<uint32_t>(__floats2half2_rn(first, second));
  } else {
    return detail::bit_cast<uint32_t>(__floats2bfloat162_rn(first, second));
  }
}

// Stores two neighbouring elements at once. The address must be aligned for the pair.
template <class Element>
__device__ void store_pair(Element* pair, float first, float second) {
  if constexpr (std::is_same_v<Element, float>) {
    *reinterpret_cast<float2*>(pair) = {first, second};
  } else {
    *reinterpret_cast<uint32_t*>(pair) = pack_pair<Element>(first, second);
  }
}

template <class Element>
__device__ float2 unpack_pair(uint32_t pair) {
  constexpr uint32_t kHighHalf = 0xffff0000;
  if constexpr (std::is_same_v<Element, __half>) {
    return __half22float2(reinterpret_cast<const __half2&>(pair));
  } else {
    return {__uint_as_float(pair << 16), __uint_as_float(pair & kHighHalf)};
  }
}

}  // namespace tenon::cuda
