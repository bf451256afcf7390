// What the integer micro-kernels are written in. Highway has no dot products of bytes, so they use
// the compiler's own vector types, and take the instruction as a class, `Dot`, that has:
//
//   Registers<N> as its base, for vectors of N bytes;
//   kRows, kPanels  the largest tile of sums that fits the registers;
//   start(u, s)     which sums, in each word, the products of unsigned bytes and signed ones;
//   kHasShortSums   whether those sums are kept as two halves of 16 bits, which may overflow;
//   add(sums, u, s) if they are not, and otherwise what PairDot has in avx2.cpp;
//   widen(sums)     which gives them as 32 bits;
//   multiply_add    for floats.
//
// Or it brings its own tiles, as a multiply_strip and a GroupSums: see neon_tiles.hpp.
#pragma once

#include <cstdint>
#include <cstring>

#include "backends/cpu/quantized/routines.hpp"
#include "backends/cpu/vector/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

template <int kBytes>
struct Registers {
  // GCC ignores the attribute in an alias declaration that depends on a parameter.
  typedef std::uint32_t Words __attribute__((vector_size(kBytes)));
  typedef std::int32_t SignedWords __attribute__((vector_size(kBytes)));
  typedef float Reals __attribute__((vector_size(kBytes)));

  static constexpr int kWords = kBytes / kQuad;
  static constexpr int kLineVectors = kLineBytes / kBytes;
  static constexpr int kGroupVectors = 8;  // Of sums, in a tile of a block-quantised product.
};

// The vector at position `index` of an array, of any alignment.
template <class V>
HWY_INLINE V load_vector(const void* from, std::int64_t index) {
  V vector;
  std::memcpy(&vector, static_cast<const char*>(from) + index * sizeof vector, sizeof vector);
  return vector;
}

template <class V>
HWY_INLINE void store_vector(V vector, void* to, std::int64_t index) {
  std::memcpy(static_cast<char*>(to) + index * sizeof vector, &vector, sizeof vector);
}

template <class Words>
HWY_INLINE Words broadcast_quad(const void* from) {
  return Words{} + load_vector<std::uint32_t>(from, 0);
}

// The same pointer, but the compiler forgets what lies there. It would otherwise keep copies of
// sums that are meant to stay in memory, and spill both those and others.
template <class T>
HWY_INLINE T* in_memory(T* sums) {
  asm volatile("" : "+r"(sums));
  return sums;
}

// Calls body(row, vector) for a tile, with constant arguments.
template <int kRows, int kVectors, class Body>
HWY_INLINE HWY_FLATTEN void for_each_sum(Body body) {
  TENON_UNROLL
  for (int row = 0; row < kRows; ++row) {
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      body(row, v);
    }
  }
}

// Adds products to one row of a tile. Zen schedules them best if they come before the additions.
template <class Dot, int kVectors, class Words = typename Dot::Words>
HWY_INLINE void add_products(Words (&sums)[kVectors], const Words (&unsigned_bytes)[kVectors],
                             const Words (&signed_bytes)[kVectors]) {
  if constexpr (Dot::kHasShortSums) {
    Words products[kVectors];
    for_each_sum<1, kVectors>(
        [&](int, int v) { products[v] = Dot::start(unsigned_bytes[v], signed_bytes[v]); });
    for_each_sum<1, kVectors>([&](int, int v) { sums[v] = Dot::add_halves(sums[v], products[v]); });
  } else {
    for_each_sum<1, kVectors>(
        [&](int, int v) { sums[v] = Dot::add(sums[v], unsigned_bytes[v], signed_bytes[v]); });
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
