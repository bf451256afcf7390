#include "backends/cuda_plugin/kernels/generated/launch.hpp"

#include <algorithm>

#include "backends/cuda_plugin/kernels/elementwise/scalar_bytecode.hpp"

namespace tenon::cuda {
namespace {

StrideClass class_of(std::int64_t stride) {
  if (stride == 0) return StrideClass::kZero;
  return stride == 1 ? StrideClass::kOne : StrideClass::kAny;
}

}  // namespace

GeneratedLaunch::GeneratedLaunch(KernelForm form, const BoundProgram& program) {
  spec_.form = form;
  spec_.input_count = program.input_count;
  spec_.operand_count = program.operand_count;
  for (int i = 0; i < program.operand_count; ++i) {
    spec_.operands[i].dtype = program.operands[i].dtype;
    set(ParamLayout::address(i), program.operands[i].data);
  }
  for (const tenon_instruction& instruction : program.instructions) {
    InstructionSpec& own = spec_.instructions[spec_.instruction_count++];
    own = {instruction.opcode, instruction.type, instruction.argument_count};
    std::copy_n(instruction.arguments, instruction.argument_count, own.arguments);
    own.operand = instruction.operand;
    if (instruction.opcode == TENON_OP_STORE) own.operand += program.input_count;
    if (instruction.opcode != TENON_OP_CONSTANT) continue;
    own.operand = spec_.constant_count++;
    set(ParamLayout(spec_).constant(own.operand), constant_bits(instruction, TENON_BOOL));
  }
}

void GeneratedLaunch::add_axes(const ProgramLayout& layout) {
  const ParamLayout places(spec_);
  for (int d = 0; d < layout.rank; ++d) {
    const int axis = spec_.rank++;
    set(places.size(axis), FastDivmod<int>(layout.shape[d]));
    for (int i = 0; i < spec_.operand_count; ++i) {
      spec_.operands[i].strides[axis] = class_of(layout.strides[i][d]);
      set(places.stride(i, axis), static_cast<int>(layout.strides[i][d]));
    }
  }
}

int aligned_width(const Elements& operand, int limit) {
  const int bytes = size_of(operand.dtype);
  return common_alignment(reinterpret_cast<std::uintptr_t>(operand.data) / bytes,
                          kChunkBytes / bytes, limit);
}

int aligned_width(const ProgramLayout& layout, int i, int skipped, int limit) {
  for (int d = 0; d < layout.rank; ++d) {
    if (d != skipped) limit = common_alignment(limit, layout.strides[i][d]);
  }
  return limit;
}

int limit_unroll(const KernelSpec& spec, int wanted) {
  constexpr int kMostScalarInstructions = 384;
  while (wanted > 1 && wanted * spec.vector * spec.instruction_count > kMostScalarInstructions) {
    wanted /= 2;
  }
  return wanted;
}

}  // namespace tenon::cuda
