#include "core/node/backend_node.hpp"

#include <bit>
#include <type_traits>

#include "core/support/overloaded.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

constexpr std::int64_t kUnitStride = 1;

tenon_operand operand_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  return {.shape = as_integers(tensor.shape),
          .strides = as_integers(tensor.strides),
          .rank = tensor.rank(),
          .dtype = tensor.dtype};
}

tenon_elementwise_params abi_program(const ElementwiseProgram& program) {
  return {program.data(), static_cast<std::int32_t>(program.size())};
}

bool can_merge(const Node& node, int64_t outer, int64_t inner) {
  bool evenly_spaced = true;
  for_each_operand(node, [&](const Tensor& operand) {
    evenly_spaced &= operand.strides[outer] == operand.strides[inner] * operand.shape[inner];
  });
  return evenly_spaced;
}

}  // namespace

void merge_dims(Node& node) {
  if (!node.is<ElementwiseProgram>()) return;
  const Tensor& output = node.outputs.front();
  Shape shape;
  Dims innermost;  // For each merged dimension, the old one whose stride it takes.
  for (const int64_t dim : dims_by_stride(output)) {
    if (output.shape[dim] == 1) continue;
    if (!shape.empty() && can_merge(node, innermost.back(), dim)) {
      shape.back() *= output.shape[dim];
      innermost.back() = dim;
    } else {
      shape.push_back(output.shape[dim]);
      innermost.push_back(dim);
    }
  }

  for_each_operand(node, [&](Tensor& operand) {
    Shape strides;
    for (const int64_t dim : innermost)
      strides.push_back(operand.strides[dim]);
    operand.shape = shape.empty() ? Shape{1} : shape;
    operand.strides = shape.empty() ? Shape{1} : strides;
  });
}

BackendNode::BackendNode(const Node& node, std::span<const std::int32_t> dependencies)
    : BackendNode(node, ForQuery()) {
  std::size_t operand = 0;
  for (const Tensor& input : node.inputs)
    set_address(operand++, input.defined() ? input.data() : nullptr);
  for (const Tensor& output : node.outputs)
    set_address(operand++, output.data());
  if (node.workspace.defined())
    set_workspace(node.workspace.data(), node.workspace.numel().fixed());
  set_dependencies(dependencies);
}

void BackendNode::set_workspace(void* data, std::uint64_t bytes) {
  node_.workspace = bytes > 0 ? data : nullptr;
  node_.workspace_bytes = bytes;
}

void BackendNode::set_dependencies(std::span<const std::int32_t> dependencies) {
  node_.dependencies = dependencies.data();
  node_.dependency_count = static_cast<std::int32_t>(dependencies.size());
}

BackendNode::BackendNode(const Node& node, ForQuery /*tag*/) {
  const std::size_t input_count = node.inputs.size();
  for (std::size_t i = 0; i < input_count; ++i) {
    operands_[i] = operand_of(node.inputs[i]);
    if (node.constant_inputs[i]) operands_[i].flags |= TENON_OPERAND_CONSTANT;
    if (node.last_used_inputs[i]) operands_[i].flags |= TENON_OPERAND_LAST_USE;
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i)
    operands_[input_count + i] = operand_of(node.outputs[i]);
  for (const PackedInput& packed : node.packed_inputs) {
    tenon_operand& operand = operands_[packed.index];
    operand.shape = as_integers(packed.shape);
    operand.strides = as_integers(packed.strides);
    operand.rank = packed.shape.size();
    operand.dtype = packed.dtype;
    operand.packed_format = packed.format;
  }

  node_ = {.size = sizeof(tenon_node),
           .label = node.label.c_str(),
           .inputs = operands_.data(),
           .outputs = operands_.data() + input_count,
           .input_count = static_cast<std::int32_t>(input_count),
           .output_count = static_cast<std::int32_t>(node.outputs.size())};
  if (node.precision != Precision::exact) node_.flags = TENON_NODE_ALLOW_TF32;
  set_params(node);
}

void BackendNode::set_params(const Node& node) {
  const auto in_abi_form = Overloaded{
      [&](const ElementwiseProgram& program) -> const void* {
        mapped_.program = abi_program(program);
        return &mapped_.program;
      },
      [&](const MapReduce& reduction) -> const void* {
        mapped_ = {abi_program(reduction.program), reduction.combiner};
        return &mapped_;
      },
      [](const Transfer& transfer) -> const void* { return &transfer.direction; },
      [](const Custom& custom) -> const void* { return &custom.call; },
      []<class AbiParams>(const AbiParams& params) -> const void* {
        static_assert(std::is_trivial_v<AbiParams>, "not a C struct: give it a case above");
        return std::is_empty_v<AbiParams> ? nullptr : &params;
      }};
  node_.kind = node.is_copy() ? tenon_node_kind{TENON_NODE_COPY} : node.traits().abi_kind;
  // Every member of the ABI's union is a pointer to a struct, so one store serves all kinds.
  node_.params = std::bit_cast<decltype(node_.params)>(std::visit(in_abi_form, node.params));
  if (node.is<Transfer>()) see_operands_as_bytes(node.inputs.front());
}

void BackendNode::see_operands_as_bytes(const Tensor& flat) {
  byte_count_ = flat.numel().fixed() * flat.element_size();
  for (tenon_operand& operand : std::span(operands_).first(2)) {
    operand.shape = &byte_count_;
    operand.strides = &kUnitStride;
    operand.dtype = TENON_UINT8;
  }
}

}  // namespace tenon::core
