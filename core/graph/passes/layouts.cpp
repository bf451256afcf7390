// Layout assignment. Ops make row-major results, and backends want images with their channels last.
// Turning each temporary as a whole spares the copies that legalising would put around every
// convolution, also where the temporary has many writers or readers.
#include <algorithm>
#include <optional>
#include <span>
#include <unordered_set>
#include <utility>
#include <vector>

#include "core/graph/passes/passes.hpp"
#include "core/graph/remap.hpp"
#include "core/node/needs.hpp"

namespace tenon::core {
namespace {

// The dimension of the smallest stride, of those that lead anywhere.
std::optional<int> innermost_dim(const Tensor& view, const Shape& strides) {
  std::optional<int> innermost;
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.shape[dim].hint() == 1 || strides[dim].hint() == 0) continue;
    if (!innermost || strides[dim].hint() < strides[*innermost].hint()) innermost = dim;
  }
  return innermost;
}

// An operand, and the dimension that should be its innermost but is not.
struct Turn {
  Tensor view;
  int dim;
};

std::vector<Turn> turns_wanted_by(const Node& node) {
  const Needs needs(node);
  std::vector<Turn> turns;
  const auto consider = [&](const Tensor& view, const tenon_operand_needs& wanted) {
    if (!view.defined() || !needs.is_supported()) return;
    const auto dim = innermost_dim(view, Dims(std::span(wanted.strides).first(view.rank())));
    if (dim && dim != innermost_dim(view, view.strides)) turns.push_back({view, *dim});
  };
  for (std::size_t i = 0; i < node.inputs.size(); ++i)
    consider(node.inputs[i], needs.input(i));
  for (std::size_t i = 0; i < node.outputs.size(); ++i)
    consider(node.outputs[i], needs.output(i));
  return turns;
}

// The operands that a node takes in any layout, but best all in the same one.
std::vector<Tensor> operands_laid_alike(const Node& node) {
  std::vector<Tensor> operands;
  if (node.is<ElementwiseProgram>()) {
    for_each_operand(node, [&](const Tensor& operand) { operands.push_back(operand); });
  } else if (node.is<tenon_pool_params>() || node.is<Resample>() ||
             node.is<tenon_weighted_gather_params>() || node.is<tenon_group_normalize_params>() ||
             node.is<tenon_gather_params>()) {
    operands = {node.inputs.front(), node.outputs.front()};
  }
  return operands;
}

// How many of a node's views of the storage would have to be transposed for it.
std::ptrdiff_t count_transposes(const Node& node, const Tensor& stored) {
  if (!operands_laid_alike(node).empty()) return 0;
  return std::ranges::count_if(
      turns_wanted_by(node), [&](const Turn& turn) { return turn.view.storage == stored.storage; });
}

// A storage as [outer, middle, inner], and the same with the middle dimension innermost.
struct Transposition {
  Tensor from;
  Tensor to;
};

std::optional<Transposition> transposition_for(const Turn& turn) {
  const Tensor& view = turn.view;
  const Size count = view.storage->size() / view.element_size();
  const Size inner = view.strides[turn.dim];
  if (inner <= 1) return std::nullopt;
  Size span = count;
  for (int dim = 0; dim < view.rank(); ++dim) {
    const int64_t stride = view.strides[dim].hint();
    const bool is_outer = view.shape[dim].hint() > 1 && stride > inner.hint();
    if (is_outer && stride < span.hint()) span = view.strides[dim];
  }
  if (span % inner != 0 || count % span != 0) return std::nullopt;

  const Shape shape{count / span, span / inner, inner};
  return Transposition{{view.storage, view.dtype, shape, {span, inner, 1}},
                       {view.storage, view.dtype, shape, {span, 1, span / inner}}};
}

// Turns the operands of convolutions, and then their neighbours. No storage turns twice.
class LayoutAssignment {
 public:
  explicit LayoutAssignment(Dataflow& flow) : flow_(flow) {}

  void run() {
    for (int position = 0; position < flow_.size(); ++position) {
      const Node& node = flow_[position];
      if (!node.is<tenon_convolution_params>() && !node.is<tenon_quantized_convolution_params>())
        continue;
      for (const Turn& turn : turns_wanted_by(node))
        try_turn(turn);
    }
    while (!to_spread_.empty()) {
      const Tensor turned = std::move(to_spread_.back());
      to_spread_.pop_back();
      for (const int user : flow_.users(turned))
        spread(turned, user);
    }
  }

 private:
  void spread(const Tensor& turned, int user) {
    const std::vector<Tensor> operands = operands_laid_alike(flow_[user]);
    const auto own = std::ranges::find(operands, turned.storage, &Tensor::storage);
    const auto dim = own == operands.end() ? std::nullopt : innermost_dim(*own, own->strides);
    if (!dim) return;
    for (const Tensor& other : operands) {
      // The images of a weighted gather have only their batch and their channels in common.
      const bool has_dim =
          flow_[user].is<tenon_weighted_gather_params>() ? *dim == 1 : other.rank() == own->rank();
      const bool is_alike = has_dim && other.shape[*dim].hint() > 1;
      if (is_alike && dim != innermost_dim(other, other.strides)) try_turn({other, *dim});
    }
  }

  // Changes nothing unless every user can follow, and together they need no more transposes.
  void try_turn(const Turn& turn) {
    if (!is_temporary(turn.view) || flow_.draft().constants.contains(turn.view)) return;
    if (!tried_.insert(turn.view.storage.get()).second) return;
    const auto transposition = transposition_for(turn);
    if (!transposition) return;

    std::vector<std::pair<int, Node>> changes;
    std::ptrdiff_t added_transposes = 0;
    for (const int user : flow_.users(turn.view)) {
      auto changed = redirect(flow_[user], transposition->from, transposition->to);
      if (!changed || !flow_.draft().allows(*changed)) return;
      added_transposes +=
          count_transposes(*changed, turn.view) - count_transposes(flow_[user], turn.view);
      changes.emplace_back(user, std::move(*changed));
    }
    if (added_transposes > 0) return;
    for (auto& [user, node] : changes)
      flow_.replace(user, std::move(node));
    to_spread_.push_back(turn.view);
  }

  Dataflow& flow_;
  std::unordered_set<const Storage*> tried_;
  std::vector<Tensor> to_spread_;
};

}  // namespace

void assign_layouts(Dataflow& flow) {
  LayoutAssignment(flow).run();
}

}  // namespace tenon::core
