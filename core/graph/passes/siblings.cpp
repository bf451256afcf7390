#include <map>
#include <utility>

#include "core/graph/dataflow.hpp"
#include "core/graph/passes/passes.hpp"
#include "core/graph/remap.hpp"
#include "core/ops/join.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// A matrix times constant weights, plus at most a constant bias, into a temporary.
bool is_projection(const Dataflow& flow, int position) {
  const Node& node = flow[position];
  if (!node.is<tenon_matmul_params>() || node.outputs.front().rank() != 2) return false;
  const Tensor& bias = node.inputs[kBias];
  return flow.draft().constants.is_foldable(node.inputs[kRight]) &&
         (!bias.defined() || flow.draft().constants.is_foldable(bias)) &&
         !node.inputs[kResidual].defined() &&
         node.epilogue()->activation == TENON_ACTIVATION_NONE &&
         flow.producer(node.outputs.front(), position + 1) == position;
}

Dataflow::Positions find_siblings(const Dataflow& flow, int first) {
  const Node& eldest = flow[first];
  const Tensor& shared = eldest.inputs[kLeft];
  Dataflow::Positions siblings;
  for (const int reader : flow.readers(shared)) {
    if (reader < first || !is_projection(flow, reader)) continue;
    const Node& node = flow[reader];
    const bool is_alike = node.precision == eldest.precision &&
                          node.outputs.front().dtype == eldest.outputs.front().dtype &&
                          node.inputs[kBias].dtype == eldest.inputs[kBias].dtype;
    if (is_alike && same_view(node.inputs[kLeft], shared) && flow.can_delay(first, reader)) {
      siblings.push_back(reader);
    }
  }
  return siblings;
}

Tensor joined(const Dataflow& flow, const Dataflow::Positions& siblings, ProductInput input) {
  std::vector<Tensor> parts;
  for (const int sibling : siblings)
    parts.push_back(flow[sibling].inputs[input]);
  if (!parts.front().defined()) return {};
  return flow.draft().constants.derive([&] { return cat(parts, -1); });
}

bool merge_siblings(Dataflow& flow, int position) {
  if (!is_projection(flow, position)) return false;
  const Dataflow::Positions siblings = find_siblings(flow, position);
  if (siblings.size() < 2) return false;

  Node wide = flow[position];
  wide.inputs[kRight] = joined(flow, siblings, kRight);
  wide.inputs[kBias] = joined(flow, siblings, kBias);
  Tensor& result = wide.outputs.front();
  result = temporary({result.size(0), wide.inputs[kRight].size(1)}, result.dtype, result.device());

  std::map<int, Node> changed_readers;
  Size column = 0;
  for (const int sibling : siblings) {
    const Tensor& own = flow[sibling].outputs.front();
    const Tensor share = narrow(result, 1, column, own.size(1));
    column += own.size(1);
    for (const int reader : flow.readers(own)) {
      Node& node = changed_readers.try_emplace(reader, flow[reader]).first->second;
      auto changed = redirect(node, own, share);
      if (!changed || !flow.draft().allows(*changed)) return false;
      node = std::move(*changed);
    }
  }

  for (auto& [reader, node] : changed_readers)
    flow.replace(reader, std::move(node));
  for (const int sibling : siblings)
    flow.remove(sibling);
  flow.replace(position, std::move(wide));
  return true;
}

}  // namespace

void merge_sibling_products(Dataflow& flow) {
  flow.rewrite(merge_siblings);
}

}  // namespace tenon::core
