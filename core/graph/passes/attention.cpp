#include <optional>

#include "core/graph/passes/passes.hpp"
#include "core/graph/passes/ranges.hpp"
#include "core/graph/passes/term.hpp"
#include "core/graph/remap.hpp"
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

struct Scores {
  Tensor query;
  Tensor key;
  Tensor mask;
  double scale = 1;
};

// query * key^T * scale
std::optional<Scores> unmasked_scores(const Term& term) {
  Scores scores;
  const Term product = without_scale(term, scores.scale);
  const Node* node = product.made_by<tenon_matmul_params>();
  if (!node || !is_plain_matmul(*node) || !product.is_stored_as(node->outputs.front())) {
    return std::nullopt;
  }
  scores.query = without_scale(term.with(node->inputs[kLeft]), scores.scale).tensor();
  const Tensor columns = without_scale(term.with(node->inputs[kRight]), scores.scale).tensor();
  scores.key = transpose(columns, -1, -2);
  return scores;
}

std::optional<Scores> scores_of(const Term& term) {
  if (!term.is(TENON_OP_ADD)) return unmasked_scores(term);
  if (const auto shifted = as_shifted(term)) {
    return shifted->number == 0 ? unmasked_scores(shifted->term) : std::nullopt;
  }
  for (const int side : {0, 1}) {
    auto scores = unmasked_scores(term[side]);
    if (!scores) continue;
    scores->mask = term[1 - side].tensor();
    if (scores->mask.defined()) return scores;
  }
  return std::nullopt;
}

Tensor with_batch_and_heads(Tensor x) {
  while (x.defined() && x.rank() < 4)
    x = unsqueeze(x, 0);
  return x;
}

bool recognize_attention_at(Dataflow& flow, int position) {
  const Node& last = flow[position];
  if (!is_plain_matmul(last) || last.outputs.front().rank() > 4) return false;
  const Term weights(flow, position, last.inputs[kLeft]);
  const auto unguarded = without_nan_guard(weights);
  const auto logits = under_softmax(unguarded.value_or(weights));
  const auto scores = logits ? scores_of(*logits) : std::nullopt;
  const Tensor& value = last.inputs[kRight];
  if (!scores || scores->query.dtype != value.dtype || !is_ordinary_factor(scores->scale))
    return false;
  // Attention weights that something else reads would be computed twice.
  if (flow.readers(last.inputs[kLeft]).size() > 1) return false;

  const tenon_attention_params params{
      .scale = scores->scale, .zero_rows = unguarded ? TENON_ZERO_NAN_ROWS : TENON_ZERO_NO_ROWS};
  Node attention{"attention",
                 params,
                 {scores->query, scores->key, value, scores->mask},
                 last.outputs,
                 last.precision};
  for (Tensor& input : attention.inputs)
    input = with_batch_and_heads(input);
  attention.inputs.emplace_back();  // No key counts.
  attention.outputs.front() = with_batch_and_heads(attention.outputs.front());
  return flow.try_replace(position, std::move(attention));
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
