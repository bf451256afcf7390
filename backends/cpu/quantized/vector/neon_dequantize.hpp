// Block-quantised codes as floats, for NEON. Its conversion from integers is slow, so each code is
// put in the low bits of the float 2^23, which is then subtracted.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/quantized/vector/dequantize.hpp"
#include "backends/cpu/vector/neon_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// As CodeVector, without levels.
template <int kBits, bool kHasZeros>
class NeonCodeVector {
 public:
  static constexpr int kDepth = kQuad * 8 / kBits;

  HWY_INLINE NeonCodeVector(const BlockPanel& panel, const std::uint32_t* words,
                            std::int64_t parameters)
      : halves_(vreinterpretq_u16_u32(vld1q_u32(words))),
        zeros_(kHasZeros ? vld1q_f32(panel.zeros + parameters) : float32x4_t{}) {}

  // One shift and one mask serve two depths, which lie in the two halves of each word.
  HWY_INLINE Vector<float> operator[](int k) const {
    const int shift = k % kQuad * 8 + k / kQuad * 4;
    const uint16x8_t codes = halves_ >> (shift % 16) & kCodeMask;
    const uint16x8_t bias = vdupq_n_u16(kHighHalfOfBias);
    const float32x4_t biased =
        vreinterpretq_f32_u16(shift < 16 ? vtrn1q_u16(codes, bias) : vtrn2q_u16(codes, bias));
    // A zero point may have a fraction, which its sum with the bias would lose.
    return Vector<float>(kHasZeros ? (biased - kBias) - zeros_ : biased - (kBias + kMiddleCode));
  }

 private:
  static constexpr float kBias = 0x1p23F;
  static constexpr std::uint16_t kHighHalfOfBias = std::bit_cast<std::uint32_t>(kBias) >> 16;
  static constexpr std::uint16_t kCodeMask = (1 << kBits) - 1;
  static constexpr float kMiddleCode = 1 << (kBits - 1);

  uint16x8_t halves_;
  float32x4_t zeros_;
};

// Calls `body` with the std::type_identity of the class that reads the panel's codes.
template <class Body>
HWY_INLINE void with_code_vector(const BlockPanel& panel, Body body) {
  const bool has_zeros = panel.zeros != nullptr;
  if (panel.levels != nullptr) return body(std::type_identity<CodeVector<4, true>>());
  if (panel.bits == 4 && has_zeros) return body(std::type_identity<NeonCodeVector<4, true>>());
  if (panel.bits == 4) return body(std::type_identity<NeonCodeVector<4, false>>());
  if (has_zeros) return body(std::type_identity<NeonCodeVector<8, true>>());
  body(std::type_identity<NeonCodeVector<8, false>>());
}

inline void dequantize_neon(const BlockPanel& panel, const Dequantizing& part) {
  with_code_vector(
      panel, [&]<class Codes>(std::type_identity<Codes>) { dequantize_as<Codes>(panel, part); });
}

inline void multiply_row_neon(const float* x, std::int64_t depth, const BlockPanel& panel,
                              float* sums) {
  with_code_vector(panel, [&]<class Codes>(std::type_identity<Codes>) {
    multiply_row_as<Codes>(x, depth, panel, sums);
  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
