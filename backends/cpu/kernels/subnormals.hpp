// Subnormal weights, which training leaves in dead channels. Intel's processors take a hundred
// times as long to multiply by one, and the floating-point mode that would prevent that is the
// host's.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

#include "backends/cpu/vector/routines.hpp"

namespace tenon::cpu {

inline bool is_subnormal(float value) {
  return magnitude_bits(value) - 1 < magnitude_bits(std::numeric_limits<float>::min()) - 1;
}

// Makes them zero, if they lie among weights that are at least 2^100 times as large.
inline void flush_subnormals(std::span<float> weights) {
  constexpr std::uint32_t kOrdinary = magnitude_bits(0x1p-26F);
  std::uint32_t has_any = 0;  // A loop with no exit is vectorised.
  for (const float weight : weights) {
    has_any |= is_subnormal(weight) ? 1 : 0;
  }
  const auto is_ordinary = [](float weight) { return magnitude_bits(weight) >= kOrdinary; };
  if (has_any != 0 && std::ranges::any_of(weights, is_ordinary)) {
    std::ranges::replace_if(weights, is_subnormal, 0.0F);
  }
}

}  // namespace tenon::cpu
