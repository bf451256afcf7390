#include "backends/cuda_plugin/kernels/elementwise/scalar_bytecode.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "backends/common/operands.hpp"
#include "backends/common/slots.hpp"

namespace tenon::cuda {
namespace {

std::uint64_t real_bits(double value, tenon_dtype type) {
  if (type == TENON_FLOAT64) return std::bit_cast<std::uint64_t>(value);
  return std::bit_cast<std::uint32_t>(static_cast<float>(value));
}

void translate(const BoundProgram& program, const backend::Slots& slots,
               ScalarInstruction* bytecode) {
  const std::span instructions = program.instructions;
  for (int position = 0; position < std::ssize(instructions); ++position) {
    const tenon_instruction& source = instructions[position];
    ScalarInstruction& instruction = bytecode[position] = {source.opcode, source.type};
    instruction.operand = source.operand;
    instruction.result = slots.of[position];
    for (int a = 0; a < source.argument_count; ++a) {
      instruction.arguments[a] = slots.of[source.arguments[a]];
    }
    if (source.argument_count > 0) {
      instruction.argument_type = instructions[source.arguments[0]].type;
    }
    if (instruction.opcode == TENON_OP_STORE) instruction.operand += program.input_count;
    if (instruction.opcode == TENON_OP_CONSTANT)
      instruction.constant = constant_bits(source, TENON_BOOL);
  }
}

// The size of an element if a slot holds it just as it is stored, and otherwise 0.
int unconverted_bytes(tenon_dtype dtype) {
  const bool is_value = dtype != TENON_BOOL && backend::widened(dtype) == dtype;
  return is_value ? static_cast<int>(tenon_dtype_size(dtype)) : 0;
}

bool is_arithmetic(const ScalarInstruction& instruction) {
  switch (instruction.opcode) {
    case TENON_OP_CONSTANT:
    case TENON_OP_SELECT: return true;
    case TENON_OP_ADD:
    case TENON_OP_SUB:
    case TENON_OP_MUL:
    case TENON_OP_LESS: return backend::is_floating(instruction.argument_type);
    default: return false;
  }
}

}  // namespace

std::uint64_t constant_bits(const tenon_instruction& instruction, tenon_dtype bool_type) {
  if (backend::is_floating(instruction.type))
    return real_bits(instruction.constant.real, instruction.type);
  if (instruction.type != TENON_BOOL) return instruction.constant.integer;
  const int truth = instruction.constant.integer != 0 ? 1 : 0;
  return backend::is_floating(bool_type) ? real_bits(truth, bool_type) : truth;
}

int translate_for_scalars(const BoundProgram& program, ScalarInstruction* bytecode) {
  const std::span instructions = program.instructions;
  const int count = static_cast<int>(instructions.size());
  backend::Slots slots = backend::assign_slots(program.in_abi_form());

  for (std::uint8_t& slot : slots.of) {
    slot += kEarlyLoads;
  }
  for (int i = 0, early_loads = 0; i < count && early_loads < kEarlyLoads; ++i) {
    if (instructions[i].opcode != TENON_OP_LOAD) continue;
    if (unconverted_bytes(program.operands[instructions[i].operand].dtype) > 0)
      slots.of[i] = early_loads++;
  }
  translate(program, slots, bytecode);

  const auto is_early = [](const ScalarInstruction& instruction) {
    return instruction.result < kEarlyLoads;
  };
  for (ScalarInstruction& instruction : std::span(bytecode, count)) {
    instruction.is_arithmetic = is_arithmetic(instruction);
    if (is_early(instruction) || instruction.opcode == TENON_OP_STORE) {
      instruction.moved_bytes = unconverted_bytes(program.operands[instruction.operand].dtype);
    }
  }
  std::stable_partition(bytecode, bytecode + count, is_early);
  return kEarlyLoads + slots.count;
}

int translate_terms(BoundProgram program, ScalarInstruction* bytecode) {
  program.operands[program.input_count].dtype = program.instructions.back().type;
  return translate_for_scalars(program, bytecode);
}

}  // namespace tenon::cuda
