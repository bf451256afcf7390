// The GEMM micro-kernels for bfloat16 factors, with AVX-512 BF16 and with AMX.
// Highway has no such instructions, so these use intrinsics.
#pragma once

#include <cstddef>
#include <cstdint>

#include <tenon/plugin.h>

namespace tenon::cpu {

// The sums are taken in squares of this side. The depth is a multiple of it too.
inline constexpr int kBfloatSide = 32;

// Rows of float32 or bfloat16, with a unit stride. `data` is null if there are none.
struct FloatRows {
  std::byte* data;
  std::int64_t pitch;
  bool is_bfloat;

  FloatRows at(std::int64_t offset) const {
    return {data == nullptr ? nullptr : data + offset * (is_bfloat ? 2 : 4), pitch, is_bfloat};
  }
};

// kBfloatSide rows of the left factor, times some panels of the right one. A panel is kBfloatSide
// columns wide, and each of its rows holds a pair of neighbours in depth for each column (the
// VNNI layout).
struct BfloatStrip {
  const std::uint16_t* left;
  std::int64_t left_pitch;
  const std::uint16_t* panels;
  std::int64_t depth;
  std::int64_t columns;
  int first_row;  // Those before it are computed but not stored.
  FloatRows y, bias, addend;
  tenon_epilogue epilogue;
};

void multiply_with_dot_products(const BfloatStrip& strip);  // Needs AVX-512 BF16.
void multiply_with_tiles(const BfloatStrip& strip);         // Needs that, and AMX.

using BfloatMultiply = void (*)(const BfloatStrip& strip);

// The best that the processor has and TENON_CPU_ISA allows, or null.
BfloatMultiply bfloat_multiply();

}  // namespace tenon::cpu
