/* The two kernels that take any type and any strides. */
#include <string.h>

#include "plain.h"

int64_t plain_count(const tenon_operand* operand, int first_dimension) {
  int64_t count = 1;
  for (int d = first_dimension; d < operand->rank; ++d)
    count *= operand->shape[d];
  return count;
}

/* The address of the element that is number `position` in row-major order. */
static void* element_at(const tenon_operand* operand, int64_t position) {
  int64_t offset = 0;
  for (int d = operand->rank - 1; d >= 0; --d) {
    offset += position % operand->shape[d] * operand->strides[d];
    position /= operand->shape[d];
  }
  return (char*)operand->data + offset * (int64_t)tenon_dtype_size(operand->dtype);
}

void plain_copy(const tenon_node* node) {
  const int64_t count = plain_count(node->outputs, 0);
  const size_t size = tenon_dtype_size(node->outputs->dtype);
  for (int64_t i = 0; i < count; ++i) {
    memcpy(element_at(node->outputs, i), element_at(node->inputs, i), size);
  }
}

/* Runs one instruction for one element. `values` holds the results of the earlier ones. */
static plain_value step(const tenon_node* node, const tenon_instruction* instruction,
                        const plain_value* values, int64_t position) {
  const tenon_instruction* program = node->params.elementwise->instructions;
  plain_value arguments[3] = {{0}};
  for (int i = 0; i < instruction->argument_count; ++i) {
    arguments[i] = values[instruction->arguments[i]];
  }
  const plain_value a = arguments[0];
  const tenon_dtype a_type =
      instruction->argument_count > 0 ? program[instruction->arguments[0]].type : TENON_DTYPE_NONE;

  switch (instruction->opcode) {
    case TENON_OP_LOAD: {
      const tenon_operand* input = &node->inputs[instruction->operand];
      return plain_load(input->dtype, element_at(input, position));
    }
    case TENON_OP_STORE: {
      const tenon_operand* output = &node->outputs[instruction->operand];
      plain_store(output->dtype, element_at(output, position), a);
      return a;
    }
    case TENON_OP_CONSTANT: return (plain_value){.integer = instruction->constant.integer};
    case TENON_OP_CAST: return plain_cast(a_type, instruction->type, a);
    case TENON_OP_NARROW: return plain_narrow(instruction->operand, a);
    case TENON_OP_SELECT: return a.bits ? arguments[1] : arguments[2];
    default: return plain_apply(instruction->opcode, a_type, a, arguments[1]);
  }
}

void plain_elementwise(const tenon_node* node) {
  const tenon_elementwise_params* program = node->params.elementwise;
  const int64_t count = plain_count(node->outputs, 0);
  plain_value values[TENON_MAX_INSTRUCTIONS];
  for (int64_t position = 0; position < count; ++position) {
    for (int i = 0; i < program->instruction_count; ++i) {
      const tenon_instruction* instruction = &program->instructions[i];
      values[i] = plain_narrow(instruction->type, step(node, instruction, values, position));
    }
  }
}
