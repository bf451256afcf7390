// Arm's three ways to multiply bytes. The first two multiply signed bytes only, and have:
//
//   Sums                  the running sums of four columns;
//   kBiased               sums whose totals are the bits of kIntegerBias;
//   add<kLane>(s, w, x)   which gives s plus a quad of each column, in w, times a lane of x;
//   total(s)              which gives them as four words;
//   kRows                 the rows of a tile, for which 16 registers hold the sums.
#pragma once

#include <bit>
#include <cstdint>

#include "backends/cpu/vector/neon_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// Adding an integer below 2^22 in size to this float's bits adds it to its value. So a sum that
// starts from those bits becomes a float by one subtraction, which takes half the time of SCVTF.
inline constexpr float kIntegerBias = 0x1.8p23F;
inline constexpr auto kBiasBits = std::bit_cast<std::int32_t>(kIntegerBias);

// For any processor: products of 16 bits, whose neighbours are added into 32.
struct Smull {
  static constexpr int kRows = 2;

  // Each column has two lanes.
  struct Sums {
    int32x4_t low;
    int32x4_t high;
  };
  static constexpr Sums kBiased = {{kBiasBits, 0, kBiasBits, 0}, {kBiasBits, 0, kBiasBits, 0}};

  template <int kLane>
  static HWY_INLINE Sums add(Sums sums, uint32x4_t weights, uint32x4_t x) {
    const uint32x4_t quads = vdupq_laneq_u32(x, kLane);
    int32x4_t low = sums.low;
    int32x4_t high = sums.high;
    int16x8_t low_products;
    int16x8_t high_products;
    asm volatile(
        "smull %2.8h, %4.8b, %5.8b\n"
        "smull2 %3.8h, %4.16b, %5.16b\n"
        "sadalp %0.4s, %2.8h\n"
        "sadalp %1.4s, %3.8h"
        : "+w"(low), "+w"(high), "=&w"(low_products), "=&w"(high_products)
        : "w"(weights), "w"(quads));
    return {low, high};
  }
  static HWY_INLINE int32x4_t total(const Sums& sums) { return vpaddq_s32(sums.low, sums.high); }
};

// The dot-product extension.
struct Sdot {
  static constexpr int kRows = 4;
  using Sums = int32x4_t;
  static constexpr Sums kBiased = {kBiasBits, kBiasBits, kBiasBits, kBiasBits};

  template <int kLane>
  static HWY_INLINE Sums add(Sums sums, uint32x4_t weights, uint32x4_t x) {
    // sdot %0.4s, %1.16b, %2.4b[kLane]
    constexpr int kOpcode = 0x4f80e000 | (kLane % 2) << 21 | (kLane / 2) << 11;
    asm volatile(".inst %c3 | .L%0 | (.L%1 << 5) | (.L%2 << 16)"
                 : "+w"(sums)
                 : "w"(weights), "w"(x), "i"(kOpcode));
    return sums;
  }
  static HWY_INLINE int32x4_t total(Sums sums) { return sums; }
};

// The i8mm extension, for an MmlaTile. The rows are unsigned and the columns signed.
struct Usmmla {
  static constexpr int kRows = 6;

  static HWY_INLINE uint32x4_t add(uint32x4_t sums, uint32x4_t rows, uint32x4_t columns) {
    // usmmla %0.4s, %1.16b, %2.16b
    asm volatile(".inst 0x4e80ac00 | .L%0 | (.L%1 << 5) | (.L%2 << 16)"
                 : "+w"(sums)
                 : "w"(rows), "w"(columns));
    return sums;
  }
};

// Flipping their top bits makes unsigned bytes signed, and smaller by this much.
inline constexpr int kSignedOffset = 128;

HWY_INLINE uint32x4_t to_signed(uint32x4_t bytes) {
  return bytes ^ vreinterpretq_u32_u8(vdupq_n_u8(kSignedOffset));
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
