// An elementwise program with the addresses and types of its operands, and their strides.
#pragma once

#include <cstdint>
#include <span>

#include <tenon/plugin.h>

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

struct BoundProgram {
  tenon_elementwise_params in_abi_form() const {
    return {instructions.data(), static_cast<std::int32_t>(instructions.size())};
  }

  std::span<const tenon_instruction> instructions;
  int input_count;
  int operand_count;
  Elements operands[TENON_MAX_OPERANDS];  // The inputs, and then the outputs.
};

BoundProgram bind_program(const tenon_elementwise_params& program, const tenon_node& node);

// The program that loads x and stores it in y, whose types widen alike.
BoundProgram bind_conversion(const Elements& x, const Elements& y);

// The strides of a program's operands. Those of operands that it lacks are zeros.
using ProgramLayout = Dimensions<TENON_MAX_OPERANDS>;

// Offsets up to this can be worked out in an int, with room for threads that overshoot.
inline constexpr std::int64_t kLongestReach = std::int64_t{1} << 30;

// How far the operand that goes furthest goes along one dimension, and the sum for all.
std::int64_t reach_along(const ProgramLayout& layout, int dimension);
std::int64_t reach_of(const ProgramLayout& layout);

}  // namespace tenon::cuda
