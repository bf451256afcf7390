// The bytecode of the scalar interpreter, which is a register machine whose registers are called
// slots.
#pragma once

#include <cstdint>

#include <tenon/plugin.h>

#include "backends/cuda_plugin/kernels/elementwise/bound_program.hpp"

namespace tenon::cuda {

// Up to this many loads come first, and have the first slots in order, so that they can overlap.
inline constexpr int kEarlyLoads = 4;

// An instruction whose values have been given slots.
struct alignas(8) ScalarInstruction {
  tenon_opcode opcode;
  std::uint8_t type;
  std::uint8_t argument_type;  // The type of the first argument.
  std::uint8_t operand;        // Among inputs and outputs together; for a narrowing, the type.
  std::uint8_t result;
  std::uint8_t arguments[3];

  // A branch costs a lone warp as much as ten additions, so these two fields let common
  // instructions bypass the switches.
  std::uint8_t
      moved_bytes;     // The size of an early load, or of a store that converts nothing; or 0.
  bool is_arithmetic;  // A constant, a selection, or a float's +, -, * or <.

  std::uint64_t constant;  // As a slot holds it.
};

// Fills in one ScalarInstruction for each instruction of the program, and returns the number of
// slots. A slot holds the bits of a value of any type.
int translate_for_scalars(const BoundProgram& program, ScalarInstruction* bytecode);

// The same for a program with one output, whose values are to be evaluated and not stored.
int translate_terms(BoundProgram program, ScalarInstruction* bytecode);

// The bits of a constant's value. A bool is 0 or 1 of `bool_type`.
std::uint64_t constant_bits(const tenon_instruction& instruction, tenon_dtype bool_type);

}  // namespace tenon::cuda
