#include "backends/cpu/kernels/block_program.hpp"

#include <algorithm>
#include <functional>
#include <new>

#include "backends/common/scalar_ops.hpp"
#include "backends/common/slots.hpp"
#include "backends/cpu/kernels/byte_casts.hpp"
#include "backends/cpu/kernels/element_types.hpp"
#include "backends/cpu/runtime/memory.hpp"

namespace tenon::cpu {

BlockProgram::BlockProgram(const tenon_node& node) {
  tenon_instruction fused[TENON_MAX_INSTRUCTIONS];
  compile(fuse_byte_casts(node, fused), node);
}

void BlockProgram::compile(const tenon_elementwise_params& program, const tenon_node& node) {
  // A cast may widen, so it cannot overwrite its argument.
  const backend::Slots slots = backend::assign_slots(program, backend::Overwrite::kNever);
  while (block_size_ * kLargestValue * slots.count > kSlotMemory) {
    block_size_ /= 2;
  }
  operation_count_ = program.instruction_count;
  for (int i = 0; i < operation_count_; ++i) {
    const tenon_instruction& instruction = program.instructions[i];
    Operation& operation = operations_[i];
    operation = {.opcode = instruction.opcode, .slot = slots.of[i]};
    for (int a = 0; a < 3; ++a) {
      operation.arguments[a] = instruction.arguments[a < instruction.argument_count ? a : 0];
    }
    switch (instruction.opcode) {
      case TENON_OP_LOAD: compile_load(operation, instruction, node); break;
      case TENON_OP_STORE: compile_store(i, instruction, node); break;
      case TENON_OP_CONSTANT: compile_constant(operation, instruction); break;
      default: compile_operation(operation, instruction, program);
    }
  }
  pass_numbers(program);
}

// Lets operations take a constant, or an operand with no strides, as one number and not a block.
void BlockProgram::pass_numbers(const tenon_elementwise_params& program) {
  for (int i = 0; i < operation_count_; ++i) {
    const tenon_instruction& instruction = program.instructions[i];
    for (int a = 0; a < instruction.argument_count; ++a) {
      const bool takes_number = a == 1 && operations_[instruction.arguments[a]].is_number &&
                                find_function_with_number(instruction) != nullptr;
      if (takes_number) {
        operations_[i].function = find_function_with_number(instruction);
      } else {
        operations_[instruction.arguments[a]].is_number = false;
      }
    }
  }
}

void BlockProgram::compile_load(Operation& operation, const tenon_instruction& load,
                                const tenon_node& node) {
  const tenon_dtype dtype = node.inputs[load.operand].dtype;
  operation.home = operation.operand = static_cast<std::int16_t>(load.operand);
  operation.transfer = find_load(dtype, load.type);
  const tenon_operand& input = node.inputs[load.operand];
  operation.first_element = input.data;
  operation.is_number = std::all_of(input.strides, input.strides + input.rank, std::logical_not());
  operation.in_place = dtype == load.type && dtype != TENON_BOOL;
}

void BlockProgram::compile_store(int position, const tenon_instruction& store,
                                 const tenon_node& node) {
  const tenon_dtype dtype = node.outputs[store.operand].dtype;
  Operation& operation = operations_[position];
  operation.operand = static_cast<std::int16_t>(node.input_count + store.operand);
  operation.transfer = find_store(dtype, store.type);
  Operation& source = operations_[store.arguments[0]];
  if (source.opcode == TENON_OP_LOAD && node.inputs[source.operand].dtype == store.type) {
    // An earlier store could overwrite that input.
    if (node.output_count > 1) source.in_place = false;
  } else if (store.arguments[0] == position - 1 && dtype == store.type) {
    // The value is computed straight into the output. That may overwrite an input, but no later
    // instruction reads one.
    source.in_place = true;
    source.home = operation.operand;
  }
}

void BlockProgram::compile_constant(Operation& operation, const tenon_instruction& constant) {
  operation.transfer = find_load(constant.type, constant.type);
  operation.is_number = true;
  visit_value_type(constant.type, [&]<class T>(T) {
    new (operation.constant) T(backend::constant_of<T>(constant));
  });
}

void BlockProgram::compile_operation(Operation& operation, const tenon_instruction& instruction,
                                     const tenon_elementwise_params& program) {
  operation.function = find_block_function(instruction, program.instructions);
  operation.detail = operation.opcode == TENON_OP_NARROW ? instruction.operand : operation.opcode;
  cost_ += cost_of(operation.opcode);
}

void BlockProgram::prepare(Frame& frame) const {
  for (int i = 0; i < operation_count_; ++i) {
    const Operation& operation = operations_[i];
    if (!operation.is_number) continue;
    void* const source = operation.opcode == TENON_OP_LOAD
                             ? operation.first_element
                             : const_cast<std::byte*>(operation.constant);
    frame.values[i] = frame.numbers[i];
    operation.transfer({source, 1, 1, 0, 0}, frame.values[i]);
  }
}

void BlockProgram::run(const Patch* patches, std::int64_t count, Frame& frame) const {
  alignas(kCacheLine) std::byte slots[kSlotMemory];
  void** const values = frame.values;
  for (int i = 0; i < operation_count_; ++i) {
    const Operation& operation = operations_[i];
    if (operation.is_number) continue;
    const Patch& patch = patches[operation.operand];
    const auto& [a, b, c] = operation.arguments;
    const Patch& home = patches[operation.home];
    const bool in_place = operation.in_place && home.rows == 1 && home.column_stride == 1;
    values[i] = in_place ? home.data : slots + operation.slot * block_size_ * kLargestValue;
    if (operation.function != nullptr) {
      operation.function({values[i], values[a], values[b], values[c], count, operation.detail});
    } else if (operation.opcode == TENON_OP_CONSTANT) {
      operation.transfer({const_cast<std::byte*>(operation.constant), 1, count, 0, 0}, values[i]);
    } else if (operation.opcode == TENON_OP_LOAD) {
      if (!in_place || operation.home != operation.operand) operation.transfer(patch, values[i]);
    } else if (values[a] != patch.data) {
      operation.transfer(patch, values[a]);
    }
  }
}

}  // namespace tenon::cpu
