#include "core/node/needs.hpp"

#include <algorithm>

#include "core/node/backend_node.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

tenon_operand_needs as_it_is(const tenon_operand& operand) {
  tenon_operand_needs needs{.dtype = operand.dtype};
  std::copy_n(operand.strides, operand.rank, needs.strides);
  return needs;
}

bool satisfies(const tenon_operand& operand, const tenon_operand_needs& needs) {
  for (int dim = 0; dim < operand.rank; ++dim) {
    if (operand.shape[dim] > 1 && operand.strides[dim] != needs.strides[dim]) return false;
  }
  return operand.dtype == TENON_DTYPE_NONE || operand.dtype == needs.dtype;
}

bool has_terms(const Node& node) {
  bool found = false;
  for_each_node_size(node, [&](Size size) { found |= !size.is_plain(); });
  return found;
}

// `dense`, rounded up to the alignment that makes it `wanted` in the traced run.
Size padded_like(Size dense, int64_t wanted, DType dtype) {
  constexpr std::array kLikelyAlignments = {16, 32, 64, 128, 256, 8, 4};
  if (dense.hint() == wanted) return dense;
  for (const int64_t bytes : kLikelyAlignments) {
    const int64_t unit = std::max<int64_t>(bytes / static_cast<int64_t>(dtype_size(dtype)), 1);
    if (ceil_div(dense.hint(), unit) * unit == wanted) return ceil_div(dense, unit) * unit;
  }
  dense.fixed();
  return wanted;
}

}  // namespace

Needs::Needs(const Node& node) {
  if (!fits_backend_rank(node)) {
    is_supported_ = are_met_ = false;
  } else if (has_terms(node)) {
    Node at_hints = node;
    for_each_node_size(at_hints, [](Size& size) { size = size.hint(); });
    ask(node.device(), *BackendNode(at_hints, BackendNode::ForQuery()).get());
  } else {
    ask(node.device(), *BackendNode(node, BackendNode::ForQuery()).get());
  }
}

Needs::Needs(const Device& device, const tenon_node& node) {
  std::array<tenon_operand, TENON_MAX_OPERANDS> operands;
  tenon_operand* const outputs = std::copy_n(node.inputs, node.input_count, operands.data());
  std::copy_n(node.outputs, node.output_count, outputs);
  for (tenon_operand& operand : std::span(operands).first(node.input_count + node.output_count)) {
    operand.data = nullptr;
    operand.packed_format = 0;
  }
  ask(device, {.size = node.size,
               .kind = node.kind,
               .label = node.label,
               .flags = node.flags,
               .inputs = operands.data(),
               .outputs = outputs,
               .input_count = node.input_count,
               .output_count = node.output_count,
               .params = node.params});
}

// The node's outputs follow its inputs in one array.
void Needs::ask(const Device& device, const tenon_node& node) {
  const std::span operands(node.inputs, node.input_count + node.output_count);
  input_count_ = node.input_count;
  std::ranges::transform(operands, operands_.begin(), as_it_is);
  is_accepted_.set();
  if (node.kind == TENON_NODE_PACK) return;  // The backend itself asked for it.

  tenon_needs answer{.size = sizeof(tenon_needs),
                     .inputs = operands_.data(),
                     .outputs = operands_.data() + input_count_};
  is_supported_ = device.backend().query(device.handle(), &node, &answer) == TENON_OK;
  workspace_bytes_ = answer.workspace_bytes;
  if (node.kind != TENON_NODE_TRANSFER) {  // Bytes have no other type or layout.
    for (std::size_t i = 0; i < operands.size(); ++i)
      is_accepted_[i] = satisfies(operands[i], operands_[i]);
  }
  are_met_ = is_supported_ && is_accepted_.all();
}

Shape wanted_strides(const tenon_operand_needs& needs, const Tensor& operand) {
  Tensor wanted = operand;
  wanted.strides = Dims(std::span(needs.strides).first(operand.rank()));
  if (!is_symbolic(operand)) return wanted.strides;
  if (std::ranges::equal(operand.strides, wanted.strides, {}, &Size::hint, &Size::hint)) {
    return operand.strides;
  }

  Shape strides = Shape::filled(operand.rank(), 0);
  Size dense = 1;
  const Dims order = dims_by_stride(wanted);
  for (int i = order.size() - 1; i >= 0; --i) {
    const int64_t dim = order[i];
    if (operand.shape[dim] == 1) {
      strides[dim] = dense;
    } else if (needs.strides[dim] != 0) {
      strides[dim] = padded_like(dense, needs.strides[dim], needs.dtype);
      dense = strides[dim] * operand.shape[dim];
    }
  }
  return strides;
}

bool fits_backend_rank(const Node& node) {
  bool fits = true;
  for_each_operand(node, [&](const Tensor& operand) { fits &= operand.rank() <= TENON_MAX_RANK; });
  return fits;
}

bool backend_accepts(Node node) {
  merge_dims(node);
  return Needs(node).are_met();
}

}  // namespace tenon::core
