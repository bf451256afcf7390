#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "core/graph/passes/passes.hpp"
#include "core/graph/passes/ranges.hpp"
#include "core/graph/passes/term.hpp"
#include "core/graph/remap.hpp"
#include "core/node/recording.hpp"
#include "core/ops/elementwise.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

bool is_plain_matmul(const Node& node) {
  return node.is<tenon_matmul_params>() && is_floating(node.outputs.front().dtype) &&
         !node.inputs[kBias].defined() && !node.inputs[kResidual].defined() &&
         node.epilogue()->activation == TENON_ACTIVATION_NONE;
}

// Takes the numbers out of a stored product, into `scale`.
Term without_scale(Term term, double& scale) {
  for (auto scaled = as_scaled(term); scaled; scaled = as_scaled(term)) {
    const Tensor& inner = scaled->term.tensor();
    if (!inner.defined() || inner.dtype != term.tensor().dtype) break;
    scale *= scaled->number;
    term = scaled->term;
  }
  return term;
}

// The p of where(isnan(p), 0, p).
std::optional<Term> without_nan_guard(const Term& term) {
  if (!term.is(TENON_OP_SELECT) || term[1].number() != 0.0) return std::nullopt;
  const Term test = term[0];
  const Tensor guarded = term[2].tensor();
  if (!test.is(TENON_OP_NOT_EQUAL)) return std::nullopt;
  if (!test[0].is_stored_as(guarded) || !test[1].is_stored_as(guarded)) return std::nullopt;
  return term[2];
}

// The s of softmax(s) along the last dimension.
std::optional<Term> under_softmax(const Term& weights) {
  const Node* node = weights.made_by<tenon_softmax_params>();
  if (!node || node->as<tenon_softmax_params>()->logarithm) return std::nullopt;
  const Tensor& output = node->outputs.front();
  const Tensor& seen = weights.tensor();
  const bool sees_rows = seen.size(-1) == output.size(-1) && covers_storage(seen) &&
                         (seen.size(-1) == 1 || seen.strides.back() == output.strides.back());
  const auto scores = sees_rows ? remap(seen, output, node->inputs.front()) : std::nullopt;
  return scores ? std::optional(weights.with(*scores)) : std::nullopt;
}

// (query * row_factors / row_bound) key^T * scale + the sum of the masks. All have the same batch
// dimensions.
struct Scores {
  Tensor query;
  Tensor key;
  Tensor row_factors;    // Or undefined.
  double row_bound = 1;  // It keeps a 16-bit query from overflowing.
  std::vector<Tensor> masks;
  double scale = 1;
};

// The matrices of x under the batch dimensions of `like`, if strides can express that.
std::optional<Tensor> batched_like(const Tensor& x, const Tensor& like) {
  const Shape shape = like.shape.slice(0, like.rank() - 2) + x.shape.slice(x.rank() - 2);
  return shape == x.shape ? x : try_view(x, shape);
}

// query * key^T * scale
std::optional<Scores> product_scores(const Term& term) {
  Scores scores;
  const Term product = without_scale(term, scores.scale);
  const Node* node = product.made_by<tenon_matmul_params>();
  if (!node || !is_plain_matmul(*node)) return std::nullopt;
  const Tensor& seen = product.tensor();
  const Tensor& made = node->outputs.front();
  const auto rebatched = seen.numel() == made.numel() && seen.size(-1) == made.size(-1) &&
                                 seen.size(-2) == made.size(-2)
                             ? batched_like(made, seen)
                             : std::nullopt;
  if (!rebatched || !same_view(*rebatched, seen)) return std::nullopt;

  const auto factor = [&](int input) {
    return batched_like(without_scale(term.with(node->inputs[input]), scores.scale).tensor(), seen);
  };
  const std::optional<Tensor> query = factor(kLeft);
  const std::optional<Tensor> columns = factor(kRight);
  if (!query || !columns) return std::nullopt;
  scores.query = *query;
  scores.key = transpose(*columns, -1, -2);
  return scores;
}

// The same, maybe times a constant for each head or query, as in cosine attention.
std::optional<Scores> unmasked_scores(Constants& constants, const Term& term) {
  if (auto scores = product_scores(term); scores || !term.is(TENON_OP_MUL)) return scores;
  for (const int side : {0, 1}) {
    auto scores = product_scores(term[side]);
    const Tensor factors = term[1 - side].tensor();
    if (!scores || !factors.defined()) continue;
    scores->row_factors = without_repeats(factors);
    if (scores->row_factors.size(-1) != 1) continue;
    const std::optional<double> bound = bound_of_factors(constants, scores->row_factors);
    if (!bound) continue;
    scores->row_bound = *bound;
    scores->scale *= *bound;
    return scores;
  }
  return std::nullopt;
}

std::optional<Scores> scores_of(Constants& constants, const Term& term, int most_masks = 3) {
  if (!term.is(TENON_OP_ADD)) return unmasked_scores(constants, term);
  if (most_masks == 0) return std::nullopt;
  if (const auto shifted = as_shifted(term)) {
    return shifted->number == 0 ? scores_of(constants, shifted->term, most_masks - 1)
                                : std::nullopt;
  }
  for (const int side : {0, 1}) {
    auto scores = scores_of(constants, term[side], most_masks - 1);
    const Tensor mask = term[1 - side].tensor();
    if (!scores || !mask.defined()) continue;
    scores->masks.push_back(mask);
    return scores;
  }
  return std::nullopt;
}

// A mask may be added under other batch dimensions than the products have, such as images and their
// windows. The scores are then seen as that addition sees them.
std::optional<Scores> scores_under_any_batch(Constants& constants, const Term& logits) {
  if (auto scores = scores_of(constants, logits)) return scores;
  const Node* last = logits.made_by<ElementwiseProgram>();
  if (!last) return std::nullopt;
  const Tensor& made = last->outputs.front();
  const Tensor& seen = logits.tensor();
  const bool has_same_matrices = made.rank() >= 2 && made.size(-1) == seen.size(-1) &&
                                 made.size(-2) == seen.size(-2) && covers_storage(seen) &&
                                 is_contiguous(made) && is_contiguous(seen);
  return has_same_matrices ? scores_of(constants, logits.with(made)) : std::nullopt;
}

// The sum is as small as its terms allow, and is folded if they are constants.
Tensor joint_mask(const std::vector<Tensor>& masks) {
  if (masks.size() < 2) return masks.empty() ? Tensor() : masks.front();
  Tensor sum = without_repeats(masks.front());
  for (std::size_t i = 1; i < masks.size(); ++i) {
    sum = map("attention", {sum, without_repeats(masks[i])}, widened(sum.dtype),
              [](Expressions x) { return x[0] + x[1]; });
  }
  return expand(sum, masks.front().shape);
}

Tensor scaled_query(const Scores& scores) {
  if (!scores.row_factors.defined()) return scores.query;
  return map("attention", {scores.query, scores.row_factors}, scores.query.dtype,
             [&](Expressions x) { return x[0] * (x[1] * (1 / scores.row_bound)); });
}

constexpr int kAttentionRank = 4;

// The node with dimensions `dim` and the next as one, if all its operands allow it.
std::optional<Node> with_merged_dims(Node node, int dim) {
  bool can_merge = true;
  for_each_operand(node, [&](Tensor& operand) {
    const Shape& shape = operand.shape;
    const auto merged = try_view(
        operand, shape.slice(0, dim) + Shape{shape[dim] * shape[dim + 1]} + shape.slice(dim + 2));
    can_merge = can_merge && merged;
    if (merged) operand = *merged;
  });
  return can_merge ? std::optional(std::move(node)) : std::nullopt;
}

// Nodes with a batch and heads, for one with up to three batch dimensions; or none. Three that
// cannot be merged take a node for each position along the shortest.
std::vector<Node> with_batch_and_heads(Node node) {
  constexpr int64_t kMostNodes = 16;
  for_each_operand(node, [](Tensor& operand) {
    while (operand.rank() < kAttentionRank)
      operand = unsqueeze(operand, 0);
  });
  const Shape shape = node.outputs.front().shape;
  if (shape.size() == kAttentionRank) return {node};
  for (const int dim : {0, 1}) {
    if (const auto merged = with_merged_dims(node, dim)) return {*merged};
  }

  const auto cost = [](Size size) { return size.is_symbolic() ? kMostNodes + 1 : size.fixed(); };
  const auto shortest = std::ranges::min_element(shape.begin(), shape.begin() + 3, {}, cost);
  if (cost(*shortest) > kMostNodes) return {};
  std::vector<Node> nodes(cost(*shortest), node);
  for (int64_t position = 0; position < std::ssize(nodes); ++position) {
    for_each_operand(nodes[position], [&](Tensor& operand) {
      operand = select(operand, shortest - shape.begin(), position);
    });
  }
  return nodes;
}

bool recognize_attention_at(Dataflow& flow, int position) {
  const Node& last = flow[position];
  if (!is_plain_matmul(last)) return false;
  const Term weights(flow, position, last.inputs[kLeft]);
  const auto unguarded = without_nan_guard(weights);
  const auto logits = under_softmax(unguarded.value_or(weights));
  const auto scores =
      logits ? scores_under_any_batch(flow.draft().constants, *logits) : std::nullopt;
  if (!scores || scores->query.rank() > kAttentionRank + 1 || !is_ordinary_factor(scores->scale))
    return false;
  const auto value = batched_like(last.inputs[kRight], scores->query);
  const auto output = batched_like(last.outputs.front(), scores->query);
  if (!value || !output || scores->query.dtype != value->dtype) return false;
  // Attention weights that something else reads would be computed twice.
  if (flow.readers(last.inputs[kLeft]).size() > 1) return false;

  const tenon_attention_params params{
      .scale = scores->scale, .zero_rows = unguarded ? TENON_ZERO_NAN_ROWS : TENON_ZERO_NO_ROWS};
  Node whole{"attention", params, {}, {*output}, last.precision};
  std::vector<Node> preparations = record([&] {
    whole.inputs = {scaled_query(*scores), scores->key, *value, joint_mask(scores->masks), {}};
  });
  std::vector<Node> parts = with_batch_and_heads(whole);
  // Each part must find its inputs as they were before any part wrote.
  if (parts.empty() || !flow.draft().allows(whole)) return false;

  for (Node& node : preparations)
    flow.insert_before(position, std::move(node));
  flow.replace(position, std::move(parts.back()));
  parts.pop_back();
  for (Node& node : parts)
    flow.insert_before(position, std::move(node));
  return true;
}

// Heads that are each repeated, and multiplied by a number.
struct DistinctHeads {
  Tensor heads;
  double factor = 1;
};

// If each head of x[B, H, S, D] is one of several copies in a row, the heads that were copied. An
// exporter may scale the keys after it repeats them, and the two are then one node.
std::optional<DistinctHeads> distinct_heads(const Dataflow& flow, int position, const Tensor& x) {
  const Node* maker = Term(flow, position, x).made_by<ElementwiseProgram>();
  if (!maker || maker->inputs.size() != 1) return std::nullopt;
  const Tensor& source = maker->inputs.front();
  const Size repeats = source.numel() / without_repeats(source).numel();
  if (repeats.is_symbolic() || repeats == 1 || x.shape[1] % repeats != 0) return std::nullopt;

  Tensor grouped = x;
  grouped.shape[1] /= repeats;
  grouped.strides[1] *= repeats;
  grouped.shape.insert(2, repeats);
  grouped.strides.insert(2, x.strides[1]);
  double factor = 1;
  const std::optional<Tensor> seen =
      maker->is_copy() ? remap(grouped, maker->outputs.front(), source)
                       : without_scale(Term(flow, position, grouped), factor).tensor();
  if (!seen || seen->strides[2] != 0) return std::nullopt;
  return DistinctHeads{select(*seen, 2, 0), factor};
}

bool share_key_heads_at(Dataflow& flow, int position) {
  if (!flow[position].is<tenon_attention_params>()) return false;
  Node node = flow[position];
  const auto key = distinct_heads(flow, position, node.inputs[kKey]);
  const auto value = distinct_heads(flow, position, node.inputs[kValue]);
  if (!key || !value || value->factor != 1) return false;
  if (key->heads.shape[1] != value->heads.shape[1]) return false;

  tenon_attention_params params = *node.as<tenon_attention_params>();
  params.scale *= key->factor;
  if (key->factor != 1 && !is_ordinary_factor(params.scale)) return false;
  node.params = params;
  node.inputs[kKey] = key->heads;
  node.inputs[kValue] = value->heads;
  return flow.try_replace(position, std::move(node));
}

}  // namespace

void share_key_heads(Dataflow& flow) {
  flow.rewrite(share_key_heads_at);
}

void recognize_attention(Dataflow& flow) {
  flow.rewrite(recognize_attention_at);
}

}  // namespace tenon::core
