// Turns packed block codes into the A fragments of mma. From Ampere on.
//
// The codes, less their middle value, are whole numbers that 16-bit floats hold exactly.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/instructions.cuh"
#include "backends/cuda_plugin/kernels/quantized/packing.hpp"
#include "backends/cuda_plugin/kernels/quantized/shared.cuh"

namespace tenon::cuda {

inline constexpr uint32_t kBothHalves = 0x00010001;

// (word & mask) ^ bits in one instruction, which the compiler would not use for two constants.
__device__ inline uint32_t mask_and_flip(uint32_t word, uint32_t mask, uint32_t bits) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(word) : "r"(mask), "r"(bits));
  return word;
}

template <class Half>
__device__ uint32_t subtract_pairs(uint32_t a, uint32_t b) {
  using Pair = std::conditional_t<std::is_same_v<Half, __half>, __half2, __nv_bfloat162>;
  return detail::bit_cast<uint32_t>(
      __hsub2(reinterpret_cast<const Pair&>(a), reinterpret_cast<const Pair&>(b)));
}

// The codes at the bottom of each half of `word`, less 2^(kBits - 1). A code becomes the fraction
// of a power of two whose last place is 1, and that power is then subtracted.
template <class Half, int kBits>
__device__ uint32_t centred_pair(uint32_t word) {
  constexpr bool kIsFloat16 = std::is_same_v<Half, __half>;
  constexpr uint32_t kPower = (kIsFloat16 ? 0x6400 : 0x4300) * kBothHalves;  // 1024 or 128.
  constexpr uint32_t kMiddle = kBothHalves << (kBits - 1);
  if constexpr (kIsFloat16 || kBits == 4) {
    const uint32_t raised = mask_and_flip(word, ((1 << kBits) - 1) * kBothHalves, kPower);
    return subtract_pairs<Half>(raised, kPower | kMiddle);
  } else {
    // bfloat16 has 7 bits of fraction, so the code's top bit chooses between less 128 and less 256.
    return subtract_pairs<Half>(mask_and_flip(word, kMiddle - kBothHalves, kPower),
                                mask_and_flip(word, kMiddle, kPower | kMiddle));
  }
}

// The same for the second 4-bit code of each half. float16 has room to take it without a shift, as
// 16 times itself.
__device__ inline uint32_t centred_second_pair(uint32_t word) {
  const uint32_t raised = mask_and_flip(word, 0xf0 * kBothHalves, 0x6400 * kBothHalves);
  return detail::bit_cast<uint32_t>(__hfma2(reinterpret_cast<const __half2&>(raised),
                                            __float2half2_rn(1.0F / 16),
                                            __float2half2_rn(-(1024 / 16 + 8))));
}

template <class Half, int kBits>
__device__ Fragment unpack_step(uint32_t step_address) {
  struct alignas(4 * words_per_lane(kBits)) Codes {
    uint32_t words[words_per_lane(kBits)];
  };
  const Codes codes = in_shared<Codes>(step_address + lane_index() * sizeof(Codes));
  Fragment fragment;
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    const CodePlace place = place_of_register(r, kBits);
    const uint32_t word = codes.words[place.word];
    fragment.words[r] = std::is_same_v<Half, __half> && place.shift % 8 != 0
                            ? centred_second_pair(word >> (place.shift - 4))
                            : centred_pair<Half, kBits>(word >> place.shift);
  }
  return fragment;
}

}  // namespace tenon::cuda
