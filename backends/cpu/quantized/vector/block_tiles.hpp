// The micro-kernel for int8 activations times block-quantised weights. The codes are the unsigned
// factor. Each group is summed in integers, and then scaled and added in float32.
#pragma once

#include <algorithm>

#include "backends/cpu/quantized/routines.hpp"
#include "backends/cpu/quantized/vector/registers.hpp"
#include "backends/cpu/runtime/memory.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline constexpr std::uint32_t kLowNibbles = 0x0f0f0f0f;
inline constexpr std::int64_t kCodePrefetchBytes = 2048;
inline constexpr std::int64_t kScalePrefetchBytes = 512;

// Half of a group's products go to each 16-bit sum, which therefore holds those of 4-bit codes.
static_assert(kLongestGroup / 2 * 15 * 127 <= INT16_MAX);

// The integer sums of one group of kSize activations, for kRows rows that are `pitch` apart.
template <class Dot, int kBits, int kSize, int kRows>
class GroupSums {
 public:
  static constexpr int kLines = kSize * kBits / 8 / kQuad;

  HWY_INLINE GroupSums(const std::uint32_t* line, const std::int8_t* x, std::int64_t pitch) {
    TENON_UNROLL
    for (int i = 0; i < kLines; ++i, line += kLineColumns, x += kSize / kLines) {
      prefetch(line, kCodePrefetchBytes);
      if constexpr (kBits == 4) {
        add(low_, line, 0, kLowNibbles, x, pitch, i == 0);
        add(low_, line, 4, kLowNibbles, x + kQuad, pitch, false);
      } else if constexpr (kSplitsBytes) {
        add(low_, line, 0, kLowNibbles, x, pitch, i == 0);
        add(high_, line, 4, kLowNibbles, x, pitch, i == 0);
      } else {
        add(low_, line, 0, ~0U, x, pitch, i == 0);
      }
    }
  }

  HWY_INLINE typename Dot::Reals total(int row, int v) const {
    Words sum = Dot::widen(low_[row][v]);
    if constexpr (kSplitsBytes) sum += Dot::widen(high_[row][v]) << 4;
    return __builtin_convertvector((typename Dot::SignedWords)sum, typename Dot::Reals);
  }

 private:
  using Words = typename Dot::Words;
  static constexpr int kVectors = Dot::kLineVectors;
  // Whole bytes would overflow 16 bits, so their high halves are summed apart.
  static constexpr bool kSplitsBytes = kBits == 8 && Dot::kHasShortSums;

  // Adds the products of a quad of each row with some bits of a line.
  static HWY_INLINE void add(Words (&sums)[kRows][kVectors], const std::uint32_t* line, int shift,
                             std::uint32_t mask, const std::int8_t* x, std::int64_t pitch,
                             bool is_first) {
    Words codes[kVectors];
    for_each_sum<1, kVectors>(
        [&](int, int v) { codes[v] = load_vector<Words>(line, v) >> shift & mask; });
    for_each_sum<kRows, 1>([&](int row, int) {
      Words quads[kVectors];
      for_each_sum<1, kVectors>(
          [&](int, int v) { quads[v] = broadcast_quad<Words>(x + row * pitch); });
      if (!is_first) return add_products<Dot>(sums[row], codes, quads);
      for_each_sum<1, kVectors>([&](int, int v) { sums[row][v] = Dot::start(codes[v], quads[v]); });
    });
  }

  Words low_[kRows][kVectors];
  Words high_[kRows][kVectors];
};

template <class Dot, int kBits, int kSize, int kRows>
HWY_NOINLINE void multiply_rounded_strip(const RoundedRows left, const BlockPanel panel,
                                         float* to) {
  using Reals = typename Dot::Reals;
  using Sums = GroupSums<Dot, kBits, kSize, kRows>;
  constexpr int kVectors = Dot::kLineVectors;

  alignas(kCacheLine) float middle_codes[kLineColumns];
  std::fill_n(middle_codes, kLineColumns, 1 << (kBits - 1));
  for_each_sum<kRows, kVectors>(
      [&](int row, int v) { store_vector(Reals{}, to + row * kMacroColumns, v); });

  const std::uint32_t* line = panel.codes;
  const float* scales = panel.scales;
  const float* zeros = panel.zeros == nullptr ? middle_codes : panel.zeros;
  const std::int64_t zeros_step = panel.zeros == nullptr ? 0 : kLineColumns;
  int depth_in_block = 0;
  for (std::int64_t group = 0; group < left.groups; ++group, line += Sums::kLines * kLineColumns) {
    const Sums sums(line, left.values + group * kSize, left.groups * kSize);
    prefetch(scales, kScalePrefetchBytes);
    to = in_memory(to);
    if constexpr (kIsNeon) {
      sums.add_scaled(left, group, scales, zeros, to);
    } else {
      for_each_sum<kRows, kVectors>([&](int row, int v) {
        const GroupScale& of_x = left.scales[row * left.groups + group];
        const Reals zero = load_vector<Reals>(zeros, v);
        // Subtracting a zero vector broadcasts a float at no cost, as adding one would not.
        const Reals centered = Dot::multiply_add(-zero, of_x.sum - Reals{}, sums.total(row, v));
        const Reals scale = load_vector<Reals>(scales, v) * of_x.scale;
        float* const totals = to + row * kMacroColumns;
        store_vector(Dot::multiply_add(centered, scale, load_vector<Reals>(totals, v)), totals, v);
      });
    }
    depth_in_block += kSize;
    if (depth_in_block == panel.block_size) {
      depth_in_block = 0;
      scales += kLineColumns;
      zeros += zeros_step;
    }
  }
}

// Strips of kRows from `row` on, and then shorter ones.
template <class Dot, int kBits, int kSize, int kRows>
HWY_INLINE void multiply_rounded_strips(const RoundedRows& left, int row, int rows,
                                        const BlockPanel& panel, float* sums) {
  for (; row + kRows <= rows; row += kRows) {
    multiply_rounded_strip<Dot, kBits, kSize, kRows>(left.from(row), panel,
                                                     sums + row * kMacroColumns);
  }
  if constexpr (kRows > 1) {
    multiply_rounded_strips<Dot, kBits, kSize, kRows / 2>(left, row, rows, panel, sums);
  }
}

template <class Dot, int kBits>
HWY_INLINE void multiply_codes(const RoundedRows& left, int rows, const BlockPanel& panel,
                               float* sums) {
  constexpr int kSumRegisters = Dot::kGroupVectors / (kBits == 8 && Dot::kHasShortSums ? 2 : 1);
  constexpr int kRows = Dot::kRows == 1 ? 1 : kSumRegisters / Dot::kLineVectors;
  if (left.group_size == kLongestGroup) {
    multiply_rounded_strips<Dot, kBits, kLongestGroup, kRows>(left, 0, rows, panel, sums);
  } else {
    multiply_rounded_strips<Dot, kBits, kLongestGroup / 2, kRows>(left, 0, rows, panel, sums);
  }
}

template <class Dot>
void multiply_rounded(const RoundedRows& left, int rows, const BlockPanel& panel, float* sums) {
  if (panel.bits == 4) return multiply_codes<Dot, 4>(left, rows, panel, sums);
  multiply_codes<Dot, 8>(left, rows, panel, sums);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
