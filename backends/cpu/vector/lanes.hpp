// Vectors of the instruction set being compiled, and loops over them.
//
// Only the functions between HWY_BEFORE_NAMESPACE and HWY_AFTER_NAMESPACE may use that instruction
// set, and they all lie in its namespace. No compiler flag enables it, so an inline function from
// any other header stays runnable everywhere, whichever copy the linker keeps.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include <hwy/highway.h>

// Keeps an array of vectors in registers, by making every index a constant.
#define TENON_UNROLL _Pragma("GCC unroll 8")

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr bool kIsNeon = HWY_ARCH_ARM_A64;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int kLanes = HWY_LANES(T);

template <class T>
HWY_INLINE Vector<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}

template <class V>
HWY_INLINE auto lane_sum(V v) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), v));
}

// Whether hn::Max and hn::Min give their second argument if either is NaN, or if both are zeros.
// NEON's drop a NaN.
inline constexpr bool kExtremesKeepSecond = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

// The larger of the two, and `v` if that is NaN.
template <class V>
HWY_INLINE V at_least(V low, V v) {
  if constexpr (!kExtremesKeepSecond) return hn::IfThenElse(hn::Lt(v, low), low, v);
  return hn::Max(low, v);
}

template <class V>
HWY_INLINE V at_most(V high, V v) {
  if constexpr (!kExtremesKeepSecond) return hn::IfThenElse(hn::Gt(v, high), high, v);
  return hn::Min(high, v);
}

// NaN if either is.
template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::IsNaN(a), a, at_least(a, b));
}

template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(hn::IsNaN(a), a, at_most(a, b));
}

// Access to every lane of a vector.
template <class T>
struct Whole {
  HWY_INLINE Vector<T> load(const T* from) const { return hn::LoadU(Tag<T>(), from); }
  HWY_INLINE void store(Vector<T> v, T* to) const { hn::StoreU(v, Tag<T>(), to); }
  HWY_INLINE Vector<T> pad(Vector<T> v, Vector<T> /*filler*/) const { return v; }
};

// Access to the first lanes only. The others load as zero, and their memory is not touched.
template <class T>
class Masked {
 public:
  HWY_INLINE explicit Masked(std::int64_t count) : mask_(hn::FirstN(Tag<T>(), count)) {}

  HWY_INLINE Vector<T> load(const T* from) const { return hn::MaskedLoad(mask_, Tag<T>(), from); }
  HWY_INLINE void store(Vector<T> v, T* to) const { hn::BlendedStore(v, mask_, Tag<T>(), to); }
  HWY_INLINE Vector<T> pad(Vector<T> v, Vector<T> filler) const {
    return hn::IfThenElse(mask_, v, filler);
  }

 private:
  hn::Mask<Tag<T>> mask_;
};

#if HWY_ARCH_ARM_A64

// The same for NEON, whose masked loads and stores touch a whole vector. `count` is at least 1 and
// below kLanes. Lanes past it use the address of the last that counts, so there are no branches.
template <class T>
class Partial : public Masked<T> {
 public:
  HWY_INLINE explicit Partial(std::int64_t count) : Masked<T>(count), last_(count - 1) {}

  HWY_INLINE Vector<T> load(const T* from) const {
    Vector<T> v = splat<T>(0);
    TENON_UNROLL
    for (int lane = 0; lane < kLanes<T> - 1; ++lane) {
      T value;  // Words of bytes may lie at any address.
      std::memcpy(&value, from + position(lane), sizeof value);
      v.raw[lane] = value;
    }
    return this->pad(v, splat<T>(0));
  }

  // Goes downwards, so that the lane that owns an address is the last to write it.
  HWY_INLINE void store(Vector<T> v, T* to) const {
    asm("" : "+w"(v.raw));  // GCC would keep a whole tile in memory to read one lane of it.
    TENON_UNROLL
    for (int lane = kLanes<T> - 2; lane >= 0; --lane) {
      to[position(lane)] = v.raw[lane];
    }
  }

 private:
  HWY_INLINE std::int64_t position(int lane) const {
    return lane == 0 ? 0 : std::min<std::int64_t>(lane, last_);
  }

  std::int64_t last_;
};

#else

template <class T>
using Partial = Masked<T>;

#endif

// Calls body(position, part) for each vector of `count` elements; `part` is Whole or Partial.
template <class T, class Body>
HWY_INLINE HWY_FLATTEN void for_each_vector(std::int64_t count, Body body) {
  std::int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    body(i, Whole<T>());
  }
  if constexpr (kLanes<T> != 1) {
    if (i < count) body(i, Partial<T>(count - i));
  }
}

// The same for a body so short that the loop's own instructions would slow it.
template <class T, class Body>
HWY_INLINE HWY_FLATTEN void for_each_vector_unrolled(std::int64_t count, Body body) {
  constexpr int kVectors = 4;
  std::int64_t first = 0;
  for (; first + kVectors * kLanes<T> <= count; first += kVectors * kLanes<T>) {
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      body(first + v * kLanes<T>, Whole<T>());
    }
  }
  for_each_vector<T>(count - first, [&](std::int64_t i, auto part) { body(first + i, part); });
}

// The sum of term(position, part), taken in pieces so that the error hardly grows with the count.
template <class T, class Term>
HWY_INLINE T sum_over(std::int64_t count, Term term) {
  constexpr std::int64_t kPiece = 128 * kLanes<T>;
  double total = 0;
  for (std::int64_t first = 0; first < count; first += kPiece) {
    // Two accumulators hide the latency of the additions.
    Vector<T> older = splat<T>(0);
    Vector<T> newer = older;
    for_each_vector<T>(std::min(kPiece, count - first), [&](std::int64_t i, auto part) {
      const Vector<T> sum = hn::Add(older, part.pad(term(first + i, part), splat<T>(0)));
      older = newer;
      newer = sum;
    });
    total += lane_sum(hn::Add(older, newer));
  }
  return static_cast<T>(total);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
