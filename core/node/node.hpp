// One kernel's worth of work. <tenon/plugin/node.h> says what each kind means.
#pragma once

#include <bitset>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/node/kinds.hpp"
#include "core/tensor/tensor.hpp"

namespace tenon::core {

// What the optimiser may do to the float32 products of a node.
enum class Precision { exact, tf32, float16, bfloat16 };

inline std::span<const std::uint8_t> arguments_of(const tenon_instruction& instruction) {
  return {instruction.arguments, instruction.argument_count};
}

// The inputs of each kind that has several. A product is a matmul or a convolution.
enum ProductInput { kLeft, kRight, kBias, kResidual };
// What follows those four in a product of 8-bit integers, and in one with block-quantised weights.
enum QuantizedInput {
  kRightScale = kResidual + 1,
  kRightZero,
  kSumOffset,
  kLeftScale,
  kLeftZero,
  kResultScale,
  kResultZero,
  kQuantizedInputCount,
};
enum BlockInput { kBlockScales = kResidual + 1, kBlockZeros, kBlockLevels };
enum NormalizeInput { kNormalized, kScale, kShift };
enum AttentionInput { kQuery, kKey, kValue, kMask, kKeyCounts };

// An input whose place has been taken by the bytes of a pack node.
struct PackedInput {
  std::size_t index;
  std::uint64_t format;
  DType dtype;
  Shape shape;
  Shape strides;
};

struct Node {
  std::string label;  // The op that it came from, for errors and profiles.
  Params params;
  std::vector<Tensor> inputs;  // Optional ones that are left out keep their places, undefined.
  std::vector<Tensor> outputs;
  Precision precision = Precision::exact;
  bool stops_gradient = false;  // Differentiation takes its outputs for constants.

  // Filled in as the node is planned or launched.
  std::bitset<TENON_MAX_OPERANDS> constant_inputs;
  std::bitset<TENON_MAX_OPERANDS> last_used_inputs;  // Temporaries that no later node touches.
  std::vector<PackedInput> packed_inputs;
  Tensor workspace;

  template <class Kind>
  bool is() const {
    return std::holds_alternative<Kind>(params);
  }
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&params);
  }

  const KindTraits& traits() const { return kKinds.traits[params.index()]; }

  // Where it runs.
  Device& device() const {
    const Transfer* transfer = as<Transfer>();
    return (transfer && transfer->direction.to_host ? inputs : outputs).front().device();
  }

  // Whether an output's old values matter, though it is not among the inputs.
  bool updates_in_place(std::size_t output) const { return traits().updated_output == output; }

  // Null unless its parameters have a member of that name, as a matmul's and a convolution's do.
  tenon_epilogue* epilogue();
  const tenon_epilogue* epilogue() const { return const_cast<Node*>(this)->epilogue(); }

  // Whether its inputs begin with those of ProductInput.
  bool is_product() const { return epilogue() && !is<tenon_group_normalize_params>(); }

  // The dimension of a product's output that its bias runs along.
  int channel_dim() const { return is<tenon_matmul_params>() ? outputs.front().rank() - 1 : 1; }

  // Whether it only loads elements and stores them, which may change their width.
  bool is_conversion() const {
    const ElementwiseProgram* program = as<ElementwiseProgram>();
    return program && program->size() == 2 && inputs.size() == 1;
  }
  bool is_copy() const { return is_conversion() && inputs.front().dtype == outputs.front().dtype; }
};

// Calls visit(tensor) for each tensor that the node reads, each that it writes, or both.
template <class NodeType, class Visit>
void for_each_input(NodeType& node, Visit&& visit) {
  for (auto& input : node.inputs) {
    if (input.defined()) visit(input);
  }
}

template <class NodeType, class Visit>
void for_each_output(NodeType& node, Visit&& visit) {
  for (auto& output : node.outputs)
    visit(output);
  if (node.workspace.defined()) visit(node.workspace);
}

template <class NodeType, class Visit>
void for_each_operand(NodeType& node, Visit&& visit) {
  for_each_input(node, visit);
  for_each_output(node, visit);
}

// Calls visit(size) for each size, stride and offset of the node's views.
template <class NodeType, class Visit>
void for_each_node_size(NodeType& node, Visit&& visit) {
  for_each_operand(node, [&](auto& operand) { for_each_size(operand, visit); });
  for (auto& packed : node.packed_inputs) {
    std::for_each(packed.shape.begin(), packed.shape.end(), visit);
    std::for_each(packed.strides.begin(), packed.strides.end(), visit);
  }
}

// Whether any of its operands is symbolic.
bool is_symbolic(const Node& node);
// Whether any of its sizes follows the length of a carried cache.
bool grows(const Node& node);
bool any_grows(std::span<const Node> nodes);
void fix_sizes(Node& node);

}  // namespace tenon::core
