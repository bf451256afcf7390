#include "core/ops/legalize.hpp"

#include <utility>
#include <vector>

#include "core/node/backend_node.hpp"
#include "core/node/describe.hpp"
#include "core/node/expression.hpp"
#include "core/node/needs.hpp"
#include "core/node/recording.hpp"
#include "core/ops/decompose.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/fold_rank.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

// Bounds the rewriting of a node, so that a backend that keeps asking for changes gives an error.
constexpr int kMaxRounds = 8;

Tensor empty_as_wanted(const Tensor& operand, const tenon_operand_needs& needs) {
  const Shape strides = wanted_strides(needs, operand);
  return empty_strided(operand.shape, strides, needs.dtype, operand.device());
}

void convert(const std::string& label, const Tensor& target, Tensor source) {
  const Tensor distinct = without_repeats(target);
  source.shape = distinct.shape;
  dispatch(conversion(label, distinct, source));
}

// Records the node between conversions of the operands that do not suit.
void adapt(const Node& node, const Needs& needs) {
  Node adapted = node;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (needs.accepts_input(i)) continue;
    adapted.inputs[i] = empty_as_wanted(node.inputs[i], needs.input(i));
    convert(node.label, adapted.inputs[i], node.inputs[i]);
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (needs.accepts_output(i)) continue;
    adapted.outputs[i] = empty_as_wanted(node.outputs[i], needs.output(i));
    if (node.updates_in_place(i)) convert(node.label, adapted.outputs[i], node.outputs[i]);
  }
  dispatch(adapted);
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (adapted.outputs[i].storage == node.outputs[i].storage) continue;
    convert(node.label, node.outputs[i], adapted.outputs[i]);
  }
}

template <class Accepted>
void rewrite_until_accepted(Node node, int round, const Accepted& accepted) {
  merge_dims(node);
  const Needs needs(node);
  if (needs.are_met()) return accepted(std::move(node), needs);

  std::vector<Node> parts = record([&] {
    const PrecisionScope precision(node.precision);
    if (!fits_backend_rank(node)) {
      fold_rank(node);
    } else if (needs.is_supported()) {
      adapt(node, needs);
    } else {
      decompose(node);
    }
  });
  if (parts.empty() || round == kMaxRounds) {
    fail(TENON_ERROR_UNSUPPORTED, node.label, ": ", node.device(), " has no kernel for ",
         kernel_name(node), " of ", operand_summary(node));
  }
  for (Node& part : parts)
    rewrite_until_accepted(std::move(part), round + 1, accepted);
}

Tensor temporary_bytes(Device& device, std::uint64_t count) {
  return temporary({static_cast<int64_t>(count)}, TENON_UINT8, device);
}

void add_packing_and_workspace(Node node, const Needs& needs, const NodeSink& sink) {
  Device& device = node.device();
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const tenon_operand_needs& wanted = needs.input(i);
    if (wanted.packed_format == 0) continue;
    Tensor& input = node.inputs[i];
    const Tensor packed = temporary_bytes(device, wanted.packed_bytes);
    sink({node.label, tenon_pack_params{wanted.packed_format}, {input}, {packed}});
    node.packed_inputs.push_back(
        {i, wanted.packed_format, input.dtype, input.shape, input.strides});
    input = packed;
  }
  if (needs.workspace_bytes() > 0)
    node.workspace = temporary_bytes(device, needs.workspace_bytes());
  sink(std::move(node));
}

}  // namespace

void legalize(Node node, const NodeSink& sink) {
  rewrite_until_accepted(std::move(node), 0,
                         [&](Node accepted, const Needs&) { sink(std::move(accepted)); });
}

void lower(Node node, const NodeSink& sink) {
  rewrite_until_accepted(std::move(node), 0, [&](Node accepted, const Needs& needs) {
    add_packing_and_workspace(std::move(accepted), needs, sink);
  });
}

}  // namespace tenon::core
