// The bytecode of the quad interpreter, which is an accumulator machine.
#pragma once

#include <cstdint>

#include <tenon/plugin.h>

#include "backends/cuda_plugin/kernels/elementwise/bound_program.hpp"

namespace tenon::cuda {

// An instruction takes its first argument from the accumulator, and leaves its result there.
struct alignas(4) QuadInstruction {
  // Two further opcodes: kSave copies the accumulator to a slot, and kRecall copies a source to the
  // accumulator.
  static constexpr tenon_opcode kSave = TENON_OP_SELECT + 1;
  static constexpr tenon_opcode kRecall = TENON_OP_SELECT + 2;

  // A source is the number of a slot, or of a constant counted on from here.
  static constexpr int kFirstConstant = TENON_MAX_INSTRUCTIONS;

  tenon_opcode opcode;
  // The sources of further arguments. For a load or a store, `a` counts inputs and outputs
  // together, and for TENON_OP_NARROW it is the type.
  std::uint8_t a, b;
};

struct QuadBytecode {
  // An instruction of the program becomes at most three: a recall or else a test of what it loads,
  // its own, and a save.
  static constexpr int kMostInstructions = 3 * TENON_MAX_INSTRUCTIONS;

  int instruction_count;
  int slot_count;
  QuadInstruction instructions[kMostInstructions];
  std::uint64_t constants[TENON_MAX_INSTRUCTIONS];  // The bits of each constant's value.
};

bool has_only_bools_and(tenon_dtype type, const BoundProgram& program);

// Translates a program whose values are of one type, or bools, which become 0 and 1 of that type.
QuadBytecode translate_for_quads(const BoundProgram& program, tenon_dtype type);

}  // namespace tenon::cuda
