#include "backends/cuda_plugin/kernels/elementwise/quad_bytecode.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "backends/common/slots.hpp"
#include "backends/cuda_plugin/kernels/elementwise/scalar_bytecode.hpp"

namespace tenon::cuda {
namespace {

// The opcode that does an instruction's work on numbers: logic becomes arithmetic on 0 and 1. An
// absent second argument is 0.
tenon_opcode numeric_opcode(const tenon_instruction& instruction) {
  if (instruction.type != TENON_BOOL) return instruction.opcode;
  switch (instruction.opcode) {
    case TENON_OP_NOT: return TENON_OP_EQUAL;
    case TENON_OP_AND: return TENON_OP_MUL;
    case TENON_OP_OR: return TENON_OP_MAX;
    case TENON_OP_XOR:
    case TENON_OP_CAST: return TENON_OP_NOT_EQUAL;
    default: return instruction.opcode;
  }
}

bool is_commutative(tenon_opcode opcode) {
  return opcode == TENON_OP_ADD || opcode == TENON_OP_MUL || opcode == TENON_OP_EQUAL ||
         opcode == TENON_OP_NOT_EQUAL || (opcode >= TENON_OP_AND && opcode <= TENON_OP_XOR);
}

class QuadTranslator {
 public:
  QuadTranslator(const BoundProgram& program, tenon_dtype type)
      : program_(program), type_(type), slots_(backend::assign_slots(program.in_abi_form())) {}

  // Translates twice, because only the first pass finds out which values must be saved.
  QuadBytecode run() {
    translate_all();
    translate_all();
    return bytecode_;
  }

 private:
  const tenon_instruction& instruction(int position) const {
    return program_.instructions[position];
  }

  bool is_constant(int position) const { return instruction(position).opcode == TENON_OP_CONSTANT; }

  void translate_all() {
    bytecode_.instruction_count = 0;
    latest_ = -1;
    for (int position = 0; position < std::ssize(program_.instructions); ++position) {
      if (is_constant(position)) {
        bytecode_.constants[position] = constant_bits(instruction(position), type_);
        continue;
      }
      translate(position);
      if (is_saved_[position]) add(QuadInstruction::kSave, source_of(position));
    }
  }

  void translate(int position) {
    const tenon_instruction& own = instruction(position);
    auto [first, second, third] = std::to_array(own.arguments);
    if (is_commutative(own.opcode) && second == latest_) std::swap(first, second);
    if (own.argument_count > 0 && first != latest_) add(QuadInstruction::kRecall, source_of(first));
    latest_ = own.opcode == TENON_OP_STORE ? first : position;

    const int zero = QuadInstruction::kFirstConstant + position;  // No constant has this place.
    const tenon_opcode opcode = numeric_opcode(own);
    switch (opcode) {
      case TENON_OP_LOAD:
        add(opcode, own.operand);
        if (own.type == TENON_BOOL) add(TENON_OP_NOT_EQUAL, zero);
        return;
      case TENON_OP_STORE: return add(opcode, program_.input_count + own.operand);
      case TENON_OP_CAST: return;
      case TENON_OP_NARROW: return add(opcode, own.operand);
      case TENON_OP_SELECT: {
        const int chosen = source_of(second);
        return add(opcode, chosen, source_of(third));
      }
      default: return add(opcode, own.argument_count > 1 ? source_of(second) : zero);
    }
  }

  void add(tenon_opcode opcode, std::uint8_t a, std::uint8_t b = 0) {
    bytecode_.instructions[bytecode_.instruction_count++] = {opcode, a, b};
  }

  // Where an argument comes from. Unless it is a constant, this marks it to be saved. Many values
  // never are, so slots are numbered anew, in order of use.
  int source_of(int value) {
    if (is_constant(value)) return QuadInstruction::kFirstConstant + value;
    is_saved_[value] = true;
    std::optional<int>& number = slot_numbers_[slots_.of[value]];
    if (!number) number = bytecode_.slot_count++;
    return *number;
  }

  const BoundProgram& program_;
  tenon_dtype type_;
  backend::Slots slots_;
  std::array<std::optional<int>, TENON_MAX_INSTRUCTIONS> slot_numbers_;
  std::array<bool, TENON_MAX_INSTRUCTIONS> is_saved_{};
  int latest_ = -1;  // The value in the accumulator.
  QuadBytecode bytecode_{};
};

}  // namespace

bool has_only_bools_and(tenon_dtype type, const BoundProgram& program) {
  return std::ranges::all_of(program.instructions, [&](const tenon_instruction& instruction) {
    return instruction.type == type || instruction.type == TENON_BOOL;
  });
}

QuadBytecode translate_for_quads(const BoundProgram& program, tenon_dtype type) {
  return QuadTranslator(program, type).run();
}

}  // namespace tenon::cuda
