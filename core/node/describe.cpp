#include "core/node/describe.hpp"

#include <array>
#include <string_view>
#include <vector>

#include "core/support/text.hpp"

namespace tenon::core {
namespace {

constexpr std::array kActivationNames = {"",           "+relu", "+clamp",      "+gelu",
                                         "+gelu_tanh", "+silu", "+hard_swish", "+leaky_relu"};

std::string_view opcode_name(tenon_opcode opcode) {
  constexpr std::array kMoves = {"load", "store", "constant", "cast", "narrow", "select"};
  constexpr std::array kComparisons = {"eq", "ne", "lt", "le"};
  constexpr std::array kArithmetic = {"neg", "abs", "sign", "relu", "add", "sub",
                                      "mul", "div", "fmod", "pow",  "min", "max"};
  constexpr std::array kBitwise = {"not", "and", "or", "xor", "shift_left", "shift_right"};
  constexpr std::array kReal = {
      "floor",   "ceil",    "round",    "trunc", "sqrt",  "rsqrt",     "exp",  "expm1",
      "log",     "log1p",   "sin",      "cos",   "tan",   "asin",      "acos", "atan",
      "sinh",    "cosh",    "tanh",     "asinh", "acosh", "atanh",     "erf",  "lgamma",
      "digamma", "sigmoid", "softplus", "silu",  "gelu",  "gelu_tanh", "atan2"};
  if (opcode >= TENON_OP_FLOOR) return kReal.at(opcode - TENON_OP_FLOOR);
  if (opcode >= TENON_OP_NOT) return kBitwise.at(opcode - TENON_OP_NOT);
  if (opcode >= TENON_OP_NEG) return kArithmetic.at(opcode - TENON_OP_NEG);
  if (opcode >= TENON_OP_EQUAL) return kComparisons.at(opcode - TENON_OP_EQUAL);
  return kMoves.at(opcode);
}

std::vector<std::string_view> step_names(const ElementwiseProgram& program) {
  std::vector<std::string_view> steps;
  for (const tenon_instruction& instruction : program) {
    if (instruction.opcode > TENON_OP_CONSTANT) steps.push_back(opcode_name(instruction.opcode));
  }
  return steps;
}

std::string program_name(const Node& node, const ElementwiseProgram& program) {
  const std::vector<std::string_view> steps = step_names(program);
  if (!steps.empty()) return concat("elementwise(", join(steps, ", "), ')');
  if (node.inputs.empty()) return "fill";
  return node.is_copy() ? "copy" : "convert";
}

}  // namespace

std::string kernel_name(const Node& node) {
  if (const ElementwiseProgram* program = node.as<ElementwiseProgram>())
    return program_name(node, *program);
  std::string name = node.traits().name;
  if (const MapReduce* reduction = node.as<MapReduce>())
    return concat(name, '(', join(step_names(reduction->program), ", "), ')');
  if (const tenon_epilogue* epilogue = node.epilogue()) {
    if (node.is_product() && node.inputs[kBias].defined()) name += "+bias";
    if (node.is_product() && node.inputs[kResidual].defined()) name += "+residual";
    name += kActivationNames[epilogue->activation];
  }
  return name;
}

std::string operand_summary(const Node& node) {
  std::vector<Tensor> operands = node.inputs;
  for (const PackedInput& packed : node.packed_inputs) {
    operands[packed.index].dtype = packed.dtype;
    operands[packed.index].shape = packed.shape;
  }
  std::erase_if(operands, [](const Tensor& input) { return !input.defined(); });
  return concat(join(operands, ", "), operands.empty() ? "-> " : " -> ", join(node.outputs, ", "));
}

}  // namespace tenon::core
