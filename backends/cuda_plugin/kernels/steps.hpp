// Elementwise programs in the form that the kernels interpret.
#pragma once

#include <cstdint>

#include <tenon/plugin.h>

namespace tenon::cuda {

// Up to this many loads come first, and have the first slots in order, so that they can overlap.
inline constexpr int kEarlyLoads = 4;

// An instruction whose values have been given slots.
struct alignas(8) Step {
  // In place of a slot: a constant, counted on from here by its position, the latest value, or
  // none.
  static constexpr std::uint8_t kFirstConstant = TENON_MAX_INSTRUCTIONS;
  static constexpr std::uint8_t kLatest = 2 * TENON_MAX_INSTRUCTIONS;
  static constexpr std::uint8_t kNone = kLatest + 1;

  tenon_opcode opcode;
  std::uint8_t type;
  std::uint8_t argument_type;  // Of the first argument.
  std::uint8_t operand;        // Among inputs and outputs together; for a narrowing, the type.
  std::uint8_t result;
  std::uint8_t arguments[3];

  // A branch costs a lone warp as much as ten additions, so common steps go round the switches.
  std::uint8_t moved_bytes;  // Of an early load, or of a store that converts nothing; otherwise 0.
  bool is_arithmetic;        // A constant, a selection, or a float's +, -, * or <.

  std::uint64_t constant;  // As a slot holds it.
};

// Both fill in a step for each instruction, and return the number of slots.

// For slots that hold values of one type, and bools as those. Constants take no slot, and neither
// does a value that only the next step uses.
int translate_for_type(const tenon_node& node, tenon_dtype type, Step* steps);

// For slots that hold the bits of any value. Only these steps have early loads and shortcuts.
int translate_for_bits(const tenon_node& node, Step* steps);

}  // namespace tenon::cuda
