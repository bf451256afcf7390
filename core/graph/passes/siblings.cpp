#include <map>
#include <optional>
#include <utility>

#include "core/graph/dataflow.hpp"
#include "core/graph/passes/passes.hpp"
#include "core/graph/remap.hpp"
#include "core/ops/join.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// The dimension of a product's input that runs along the result's columns, if it has one.
std::optional<int> column_dim(const Node& node, std::size_t input) {
  if (input == kLeft) return std::nullopt;
  if (node.is<tenon_block_matmul_params>()) {
    return input == kBlockLevels ? std::nullopt : std::optional(0);
  }
  return input < kLeftScale ? std::optional(-1) : std::nullopt;
}

// A matrix times constant weights, plus at most a constant bias, into a temporary.
bool is_projection(const Dataflow& flow, int position) {
  const Node& node = flow[position];
  if (!node.is_product() || node.outputs.front().rank() != 2) return false;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Tensor& input = node.inputs[i];
    const bool is_joined = input.defined() && column_dim(node, i);
    if (is_joined && !flow.draft().constants.is_foldable(input)) return false;
  }
  return !node.inputs[kResidual].defined() &&
         node.epilogue()->activation == TENON_ACTIVATION_NONE &&
         flow.producer(node.outputs.front(), position + 1) == position;
}

bool have_one_format(const Node& a, const Node& b) {
  if (a.params.index() != b.params.index()) return false;
  const auto* first = a.as<tenon_block_matmul_params>();
  const auto* second = b.as<tenon_block_matmul_params>();
  return !first || (first->bits == second->bits && first->block_size == second->block_size &&
                    first->allows_int8 == second->allows_int8);
}

// Whether two projections differ only in their columns.
bool are_siblings(const Node& a, const Node& b) {
  if (!have_one_format(a, b) || a.precision != b.precision) return false;
  for (std::size_t i = 0; i < a.inputs.size(); ++i) {
    const Tensor& first = a.inputs[i];
    const Tensor& second = b.inputs[i];
    if (first.dtype != second.dtype) return false;
    if (first.defined() && !column_dim(a, i) && !same_view(first, second)) return false;
  }
  return a.outputs.front().dtype == b.outputs.front().dtype;
}

Dataflow::Positions find_siblings(const Dataflow& flow, int first) {
  Dataflow::Positions siblings;
  for (const int reader : flow.readers(flow[first].inputs[kLeft])) {
    if (reader < first || !is_projection(flow, reader)) continue;
    if (are_siblings(flow[first], flow[reader]) && flow.can_delay(first, reader)) {
      siblings.push_back(reader);
    }
  }
  return siblings;
}

// One product with the columns of all.
Node joined(const Dataflow& flow, const Dataflow::Positions& siblings) {
  Node wide = flow[siblings.front()];
  for (std::size_t input = 0; input < wide.inputs.size(); ++input) {
    const std::optional<int> dim = column_dim(wide, input);
    if (!dim || !wide.inputs[input].defined()) continue;
    std::vector<Tensor> parts;
    for (const int sibling : siblings)
      parts.push_back(flow[sibling].inputs[input]);
    wide.inputs[input] = flow.draft().constants.derive([&] { return cat(parts, *dim); });
  }
  const Size columns = wide.inputs[kRight].size(column_dim(wide, kRight).value());
  Tensor& result = wide.outputs.front();
  result = temporary({result.size(0), columns}, result.dtype, result.device());
  return wide;
}

bool merge_siblings(Dataflow& flow, int position) {
  if (!is_projection(flow, position)) return false;
  const Dataflow::Positions siblings = find_siblings(flow, position);
  if (siblings.size() < 2) return false;

  Node wide = joined(flow, siblings);
  const Tensor result = wide.outputs.front();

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
