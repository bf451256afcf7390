// The micro-kernel for float16 factors, which only Arm has.
#pragma once

#include <cstdint>

namespace tenon::cpu {

// A macro-tile of float32 sums, as quantized/routines.hpp lays it out. A panel has a row of
// kLineColumns halves for each step of the depth.
struct HalfProduct {
  const std::uint16_t* left;
  std::int64_t left_pitch;
  int rows;
  std::int64_t depth;
  const std::uint16_t* panels;
  int panel_count;
  float* sums;
};

// Whether the processor has FMLAL, and TENON_CPU_ISA allows it.
bool can_multiply_halves();
void multiply_halves(const HalfProduct& product);

}  // namespace tenon::cpu
