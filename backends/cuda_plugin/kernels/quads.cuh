// Vectorised loads and stores of quads. Loading is split into fetch and decode, since a thread
// stalls only where it uses a value: fetching several quads before decoding any overlaps their
// latencies.
#pragma once

#include "backends/cuda_plugin/kernels/elements.cuh"

namespace tenon::cuda {

template <class T>
struct alignas(kChunkBytes) Quad {
  __device__ T& operator[](int i) { return values[i]; }
  __device__ const T& operator[](int i) const { return values[i]; }

  T values[kQuad];
};

// __ldcs is the load whose line is evicted first.
template <CacheHint kHint, class Words>
__device__ Words load_words(const void* address) {
  const auto* const words = static_cast<const Words*>(address);
  return kHint == CacheHint::kEvictFirst ? __ldcs(words) : *words;
}

// The bits of a whole, aligned quad of float32 or of a 16-bit float, as widen_quad, load_quad and
// store_quad take it.
template <class Element>
using QuadWords = std::conditional_t<std::is_same_v<Element, float>, float4, uint2>;

template <class Element>
__device__ Quad<float> widen_quad(const QuadWords<Element>& words) {
  if constexpr (std::is_same_v<Element, float>) {
    return {words.x, words.y, words.z, words.w};
  } else {
    const float2 low = unpack_pair<Element>(words.x);
    const float2 high = unpack_pair<Element>(words.y);
    return {low.x, low.y, high.x, high.y};
  }
}

template <class Element>
__device__ Quad<float> load_quad(const Element* first) {
  return widen_quad<Element>(load_words<CacheHint::kNormal, QuadWords<Element>>(first));
}

template <class Element>
__device__ void store_quad(Element* first, const Quad<float>& quad) {
  if constexpr (std::is_same_v<Element, float>) {
    *reinterpret_cast<Quad<float>*>(first) = quad;
  } else {
    *reinterpret_cast<uint2*>(first) = {pack_pair<Element>(quad[0], quad[1]),
                                        pack_pair<Element>(quad[2], quad[3])};
  }
}

// A quad between fetch and decode: for float, the elements' own bits; for the 64-bit types, their
// values.
template <class T>
using Fetched = std::conditional_t<std::is_same_v<T, float>, uint4, Quad<T>>;

// The slow paths stay out of line, to keep the fast ones together in the instruction cache.
namespace slow {

__device__ __noinline__ inline uint4 fetch(const char* first, int64_t step, int size,
                                           bool is_wide) {
  uint32_t bits[kQuad] = {};
  for (int i = 0; i < kQuad; ++i) {
    if (i >= size) break;
    bits[i] = is_wide ? reinterpret_cast<const uint32_t*>(first)[i * step]
                      : reinterpret_cast<const std::uint16_t*>(first)[i * step];
  }
  if (is_wide) return {bits[0], bits[1], bits[2], bits[3]};
  return {bits[0] | bits[1] << 16, bits[2] | bits[3] << 16, 0, 0};
}

template <class T>
__device__ __noinline__ T load_one(Elements from, int64_t offset) {
  return load<T>(from, offset);
}

template <class T>
__device__ __noinline__ void store_each(Elements to, int64_t offset, int64_t step, int size, T a,
                                        T b, T c, T d) {
#pragma unroll 1
  for (int i = 0; i < size; ++i) {
    store(to, offset + i * step, a);
    a = b;
    b = c;
    c = d;
  }
}

}  // namespace slow

template <class T>
__device__ bool holds(const Elements& elements) {
  if constexpr (std::is_same_v<T, double>) return elements.dtype == TENON_FLOAT64;
  return elements.dtype == TENON_INT64 || elements.dtype == TENON_UINT64;
}

// Starts to load a quad. Elements past `size` decode as zeros. If T is float, the operand must be
// float32 or a 16-bit float.
template <class T>
__device__ Fetched<T> fetch(const Quads& from, int64_t offset, int size) {
  Fetched<T> fetched{};
  const bool is_vector = from.is_vector && size == kQuad;
  if constexpr (std::is_same_v<T, float>) {
    const bool is_wide = from.dtype == TENON_FLOAT32;
    const char* const first = static_cast<const char*>(from.data) + (offset << (is_wide ? 2 : 1));
    if (is_vector && is_wide) fetched = *reinterpret_cast<const uint4*>(first);
    if (is_vector && !is_wide) {
      const uint2 pairs = *reinterpret_cast<const uint2*>(first);
      fetched.x = pairs.x;
      fetched.y = pairs.y;
    }
    if (__builtin_expect(!is_vector && size > 0, false)) {
      fetched = slow::fetch(first, from.step, size, is_wide);
    }
  } else if (is_vector && holds<T>(from)) {
    fetched = *reinterpret_cast<const Quad<T>*>(&element<T>(from, offset));
  } else {
    for (int i = 0; i < kQuad; ++i) {
      if (i < size) fetched[i] = slow::load_one<T>(from, offset + i * from.step);
    }
  }
  return fetched;
}

__device__ inline Quad<float> decode(const Quads& from, const uint4& bits) {
  if (from.dtype == TENON_FLOAT32) return detail::bit_cast<Quad<float>>(bits);
  const uint2 pairs{bits.x, bits.y};
  return from.dtype == TENON_FLOAT16 ? widen_quad<__half>(pairs) : widen_quad<__nv_bfloat16>(pairs);
}

template <class T>
__device__ Quad<T> decode(const Quads& /*from*/, const Quad<T>& values) {
  return values;
}

template <class T>
__device__ void store(const Quads& to, int64_t offset, int size, const Quad<T>& quad) {
  const bool is_vector = to.is_vector && size == kQuad;
  if constexpr (std::is_same_v<T, float>) {
    if (is_vector && to.dtype == TENON_FLOAT16) {
      return store_quad(&element<__half>(to, offset), quad);
    }
    if (is_vector && to.dtype == TENON_BFLOAT16) {
      return store_quad(&element<__nv_bfloat16>(to, offset), quad);
    }
  }
  if (is_vector && (std::is_same_v<T, float> ? to.dtype == TENON_FLOAT32 : holds<T>(to))) {
    *reinterpret_cast<Quad<T>*>(&element<T>(to, offset)) = quad;
  } else if (__builtin_expect(size > 0, false)) {
    slow::store_each<T>(to, offset, to.step, size, quad[0], quad[1], quad[2], quad[3]);
  }
}

}  // namespace tenon::cuda
