// What the NEON micro-kernels share.
//
// Their multiplications are volatile assembly. That keeps each sum in its register and the steps of
// a tile in their order, where a compiler would hoist the loads and spill. It also lets functions
// that are compiled for any Arm processor hold the instructions of an extension. It writes only to
// plain variables: given a member or a reference, GCC 12 keeps the whole tile in memory.
#pragma once

#include <arm_neon.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "backends/cpu/vector/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline constexpr int kRegisterBytes = 16;

// Older GNU assemblers, such as Debian 12's, refuse SDOT, USMMLA and FMLAL in a file for Armv8.0.
// So those are encoded with `.inst`, using these symbols for the numbers of the registers.
asm(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    ".set .Lv\\n, \\n\n"
    ".endr");

// Calls body(index) with each std::integral_constant below kCount, as an instruction's lane needs.
template <int kCount, class Body>
HWY_INLINE HWY_FLATTEN void for_each_constant(Body body) {
  if constexpr (kCount > 1) for_each_constant<kCount - 1>(body);
  body(std::integral_constant<int, kCount - 1>());
}

// A register's first kBytes, from any address. The others are zero.
template <int kBytes = kRegisterBytes>
HWY_INLINE uint32x4_t load_register(const void* from) {
  if constexpr (kBytes == kRegisterBytes) {
    return vreinterpretq_u32_u8(vld1q_u8(static_cast<const std::uint8_t*>(from)));
  } else {
    std::conditional_t<kBytes == sizeof(std::uint32_t), std::uint32_t, std::uint64_t> first;
    std::memcpy(&first, from, kBytes);
    using Lanes = std::conditional_t<kBytes == sizeof(std::uint32_t), uint32x4_t, uint64x2_t>;
    return (uint32x4_t)Lanes{first};
  }
}

// The sums of kRows rows by 16 columns, for the matrix instructions USMMLA and BFMMLA. Each of
// those multiplies two rows by two columns, 8 bytes deep, and adds to a square of 2 x 2 sums.
template <class Instruction, int kRows>
class MmlaTile {
 public:
  static constexpr int kColumnPairs = 8;

  HWY_INLINE MmlaTile() {
    for_each_constant<kRowPairs * kColumnPairs>(
        [&](auto i) { squares_[i / kColumnPairs][i % kColumnPairs] = vdupq_n_u32(0); });
  }

  // Adds the first kHalves halves of each row's register. Each meets 8 bytes of every column, and
  // those for the second half lie `pitch` bytes on.
  template <int kHalves>
  HWY_INLINE void add(const uint32x4_t (&rows)[kRows], const void* columns, std::int64_t pitch) {
    uint32x4_t left[kHalves][kRowPairs];
    for_each_constant<kRowPairs>([&](auto pair) {
      const uint32x4_t second = rows[std::min(2 * pair + 1, kRows - 1)];
      for_each_constant<kHalves>(
          [&](auto half) { left[half][pair] = join_halves<half>(rows[2 * pair], second); });
    });
    for_each_constant<kHalves>([&](auto half) {
      add_half(left[half], static_cast<const std::byte*>(columns) + half * pitch);
    });
  }

  // As rows of 32-bit sums, which are `pitch` apart.
  template <class Sum>
  HWY_INLINE void store(Sum* to, std::int64_t pitch) const {
    for_each_constant<kRows>([&](auto row) {
      for_each_constant<kColumnPairs / 2>([&](auto v) {
        const uint32x4_t* const pair = &squares_[row / 2][2 * v];
        const uint32x4_t sums = join_halves<row % 2>(pair[0], pair[1]);
        std::memcpy(to + row * pitch + v * kLanes<Sum>, &sums, sizeof sums);
      });
    });
  }

 private:
  static constexpr int kRowPairs = (kRows + 1) / 2;

  // Takes two pairs of columns at a time, which are one load.
  HWY_INLINE void add_half(const uint32x4_t (&left)[kRowPairs], const std::byte* columns) {
    for_each_constant<kColumnPairs / 2>([&](auto v) {
      const std::byte* const first = columns + 2 * v * kRegisterBytes;
      const uint32x4_t right[] = {load_register(first), load_register(first + kRegisterBytes)};
      for_each_constant<2 * kRowPairs>([&](auto i) {
        uint32x4_t& square = squares_[i / 2][2 * v + i % 2];
        square = Instruction::add(square, left[i / 2], right[i % 2]);
      });
    });
  }

  template <int kHalf>
  static HWY_INLINE uint32x4_t join_halves(uint32x4_t a, uint32x4_t b) {
    if constexpr (kHalf == 0) return (uint32x4_t)vzip1q_u64((uint64x2_t)a, (uint64x2_t)b);
    return (uint32x4_t)vzip2q_u64((uint64x2_t)a, (uint64x2_t)b);
  }

  uint32x4_t squares_[kRowPairs][kColumnPairs];
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
