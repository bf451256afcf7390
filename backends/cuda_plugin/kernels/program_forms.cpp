#include "backends/cuda_plugin/kernels/program_forms.hpp"

#include <span>

namespace tenon::cuda {
namespace {

using Instructions = std::span<const tenon_instruction>;

// Empty unless the node is a program with so many inputs, and one output.
Instructions program_of(const tenon_node& node, int input_count) {
  if (node.kind != TENON_NODE_ELEMENTWISE) return {};
  if (node.input_count != input_count || node.output_count != 1) return {};
  const auto [instructions, count] = *node.params.elementwise;
  return {instructions, static_cast<std::size_t>(count)};
}

}  // namespace

bool is_conversion(const tenon_node& node) {
  const Instructions program = program_of(node, 1);
  const bool spells_rounding = program.size() == 3 && program[1].opcode == TENON_OP_NARROW &&
                               program[1].operand == node.outputs[0].dtype;
  return (program.size() == 2 || spells_rounding) && program[0].opcode == TENON_OP_LOAD;
}

bool is_negation(const tenon_node& node) {
  const Instructions program = program_of(node, 1);
  return program.size() == 3 && program[0].opcode == TENON_OP_LOAD &&
         program[1].opcode == TENON_OP_NEG && program[2].arguments[0] == 1;
}

bool is_multiplication(const tenon_node& node) {
  const Instructions program = program_of(node, 2);
  if (program.size() != 4) return false;
  const bool loads_both = program[0].opcode == TENON_OP_LOAD &&
                          program[1].opcode == TENON_OP_LOAD &&
                          program[0].operand != program[1].operand;
  return loads_both && program[2].opcode == TENON_OP_MUL &&
         program[2].arguments[0] != program[2].arguments[1] && program[3].arguments[0] == 2;
}

std::optional<SumOfProducts> as_sum_of_products(const tenon_node& node) {
  const Instructions program = program_of(node, 4);
  if (program.empty()) return {};
  const tenon_instruction& sum = program[program.back().arguments[0]];
  const bool subtracts = sum.opcode == TENON_OP_SUB;
  if ((sum.opcode != TENON_OP_ADD && !subtracts) || sum.type != TENON_FLOAT32) return {};

  SumOfProducts found{{}, subtracts, program[sum.arguments[0]].opcode == TENON_OP_NARROW};
  for (int term = 0; term < 2; ++term) {
    const tenon_instruction* product = &program[sum.arguments[term]];
    if (found.rounds_products) {
      if (product->opcode != TENON_OP_NARROW || product->operand != node.outputs[0].dtype)
        return {};
      product = &program[product->arguments[0]];
    }
    if (product->opcode != TENON_OP_MUL) return {};
    for (int factor = 0; factor < 2; ++factor) {
      const tenon_instruction& load = program[product->arguments[factor]];
      if (load.opcode != TENON_OP_LOAD) return {};
      found.inputs[2 * term + factor] = load.operand;
    }
  }
  return found;
}

}  // namespace tenon::cuda
