// The few neighbouring values that one thread of an image kernel loads, computes and stores.
#pragma once

#include <cstdint>
#include <type_traits>

#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/elements.cuh"
#include "backends/cuda_plugin/kernels/images/channels.hpp"

namespace tenon::cuda {

// The type that elements are summed and compared in.
template <class Element>
using Computed = std::conditional_t<std::is_same_v<Element, double>, double, float>;

template <class T, int kCount>
struct Values {
  __device__ static Values all(T value) {
    Values result;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      result[i] = value;
    }
    return result;
  }

  __device__ T& operator[](int i) {
    return of[i];
  }
  __device__ const T& operator[](int i) const {
    return of[i];
  }

  T of[kCount];
};

// As many elements as move together, in chunks or in one smaller word.
template <class Element, int kCount>
struct alignas(sizeof(Element) * kCount < kChunkBytes ? sizeof(Element) * kCount
                                                      : kChunkBytes) Packed {
  Element of[kCount];
};

// NaN wins.
template <class T>
__device__ T larger(T a, T b) {
  if constexpr (std::is_same_v<T, float>) {
    return max_nan(a, b);
  } else {
    return backend::maximum(a, b);
  }
}

// Integers round to nearest even, and saturate.
template <class Element, class T>
__device__ Element rounded(T value) {
  if constexpr (std::is_integral_v<Element> && std::is_floating_point_v<T>) {
    constexpr int kLowest = std::is_signed_v<Element> ? INT8_MIN : 0;
    return min(max(__float2int_rn(value), kLowest), kLowest + UINT8_MAX);
  } else {
    return static_cast<Element>(value);
  }
}

template <int kCount, class Element>
__device__ Values<Computed<Element>, kCount> load_packed(const Element* first) {
  const auto packed = *reinterpret_cast<const Packed<Element, kCount>*>(first);
  Values<Computed<Element>, kCount> values;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    values[i] = static_cast<Computed<Element>>(packed.of[i]);
  }
  return values;
}

template <class Element, class T, int kCount>
__device__ void store_packed(Element* first, const Values<T, kCount>& values) {
  if constexpr (sizeof(Element) == 2 && kCount % 2 == 0) {
    Packed<uint32_t, kCount / 2> pairs;
#pragma unroll
    for (int i = 0; i < kCount / 2; ++i) {
      pairs.of[i] = pack_pair<Element>(values[2 * i], values[2 * i + 1]);
    }
    *reinterpret_cast<decltype(pairs)*>(first) = pairs;
  } else {
    Packed<Element, kCount> packed;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      packed.of[i] = rounded<Element>(values[i]);
    }
    *reinterpret_cast<decltype(packed)*>(first) = packed;
  }
}

// The channels of one thread: a vector that is one load, or else a quad at any stride, which shares
// the cost of finding its pixels.
template <class Element, bool kIsVector>
class ChannelGroup {
 public:
  static constexpr int kCount = kIsVector ? vector_width(sizeof(Element)) : kQuad;
  using Group = Values<Computed<Element>, kCount>;

  __device__ ChannelGroup(const ChannelLayout& layout, int64_t first_channel)
      : layout_(layout),
        count_(kIsVector ? kCount : min(layout.count - first_channel, int64_t{kCount})) {}

  __device__ Group load(const Element* first) const {
    if constexpr (kIsVector) {
      return load_packed<kCount>(first);
    } else {
      Group values{};
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (i < count_) values[i] = static_cast<Computed<Element>>(first[i * layout_.x_stride]);
      }
      return values;
    }
  }

  template <class Result, class T>
  __device__ void store(Result* first, const Values<T, kCount>& values) const {
    if (kIsVector && layout_.stores_vectors) return store_packed(first, values);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i < count_) first[i * layout_.y_stride] = rounded<Result>(values[i]);
    }
  }

 private:
  const ChannelLayout& layout_;
  int count_;
};

}  // namespace tenon::cuda
