// Attention, its linear relative, and rotary position embeddings.
#include <cmath>

#include "core/model/operators/heads.hpp"
#include "core/model/operators/support.hpp"
#include "core/ops/attention.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/normalize.hpp"

namespace tenon::core::onnx {
namespace {

// [batch, heads, length, size], from that or from [batch, length, heads * size].
Tensor by_heads(const Call& call, std::size_t input, std::string_view head_count) {
  if (call.shape_only(input).rank() != 3) return with_rank(call, input, 4);
  return split_heads(call[input], positive(call, head_count));
}

// Back to the layout of input 0.
Tensor like_first_input(const Call& call, const Tensor& y) {
  return call.shape_only(0).rank() == 3 ? join_heads(y) : y;
}

// Repeats each head until there are `count`.
Tensor share_heads(const Tensor& x, Size count) {
  if (x.shape[1] == 0 || count % x.shape[1] != 0) {
    refuse(count, " query heads cannot share the ", x.shape[1], " heads of ", x.shape);
  }
  return flatten(expand(unsqueeze(x, 2), {-1, -1, count / x.shape[1], -1, -1}), 1, 2);
}

enum AttentionInput { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

// What is added to the scores: the node's mask and, unless a causal kernel sees to that, minus
// infinity where a key is out of sight.
class Bias {
 public:
  Bias(const Call& call, const Tensor& query, Size key_count, bool has_causal_kernel = false)
      : dtype_(query.dtype) {
    if (call.has(kMask)) add_mask(with_least_rank(call, kMask, 1), key_count);
    const int64_t left = call.attributes().integer("left_window_size", -1);
    if (has_causal_kernel && left < 0) return;
    const Tensor keys = iota(key_count, call.device());
    Tensor queries = unsqueeze(iota(query.shape[2], call.device()), 1);
    if (call.has(kPastKey))
      queries = queries + as_tensor(call.shape_only(kPastKey).size(2), call.device());
    if (call.has(kKeyCounts)) {
      const Tensor counts = along(call[kKeyCounts], 0, 4);
      keep(apply(TENON_FN_LT, {keys, counts}));
      queries = queries + (counts - as_tensor(query.shape[2], call.device()));
    }
    const int64_t right = call.attributes().flag("is_causal")
                              ? 0
                              : call.attributes().integer("right_window_size", -1);
    if (left >= 0) keep(apply(TENON_FN_LE, {queries - left, keys}));
    if (right >= 0 && !has_causal_kernel) keep(apply(TENON_FN_LE, {keys - right, queries}));
  }

  // Undefined if there is nothing to add.
  const Tensor& values() const { return values_; }

 private:
  void add_mask(const Tensor& mask, Size key_count) {
    if (mask.dtype == TENON_BOOL) {
      keep(mask);
    } else {
      values_ = to(mask, dtype_);
    }
    if (mask.size(-1) >= key_count) return;
    Shape after = Shape::filled(mask.rank(), 0);
    after.back() = key_count - mask.size(-1);
    values_ = pad(values_, Shape::filled(mask.rank(), 0), after, -kInfinity);
  }

  void keep(const Tensor& is_visible) {
    if (!values_.defined()) values_ = full({}, 0, dtype_, is_visible.device());
    values_ = where(is_visible, values_, -kInfinity);
  }

  DType dtype_;
  Tensor values_;
};

// Whether the kernel's own causal mask hides just the later keys.
bool is_plainly_causal(const Call& call) {
  return call.attributes().flag("is_causal") && !call.has(kKeyCounts) &&
         (!call.has(kPastKey) || call.shape_only(kPastKey).size(2) == 0);
}

// The scores after each stage, in the order of qk_matmul_output_mode. The last are the weights.
std::vector<Tensor> score_stages(const Tensor& query, const Tensor& key, const Tensor& bias,
                                 double scale, double cap) {
  const Tensor keys = at_least_float32(share_heads(key, query.shape[1]));
  const Tensor raw = matmul(at_least_float32(query), transpose(keys, 2, 3)) * scale;
  const Tensor capped = cap > 0 ? apply(TENON_FN_TANH, {raw / cap}) * cap : raw;
  if (!bias.defined()) return {raw, capped, capped, softmax(capped, -1)};
  const Tensor biased = capped + expand(bias, capped.shape);
  const Tensor is_blind =
      apply(TENON_FN_EQ, {reduce(TENON_REDUCE_AMAX, bias, {-1}, true), -kInfinity});
  return {raw, capped, biased, where(is_blind, 0, softmax(biased, -1))};
}

Tensor after_past(const Call& call, std::size_t past, const Tensor& current) {
  if (!call.has(past)) return current;
  with_rank(call, past, 4);
  return join_to_past(call, past, current, 2);
}

Results run_attention(const Call& call) {
  const Tensor query = by_heads(call, kQuery, "q_num_heads");
  const Tensor key = after_past(call, kPastKey, by_heads(call, kKey, "kv_num_heads"));
  const Tensor value = after_past(call, kPastValue, by_heads(call, kValue, "kv_num_heads"));
  const double scale = call.attributes().has("scale") ? call.attributes().real("scale", 1)
                                                      : 1 / std::sqrt(query.shape[3].fixed());
  const double cap = call.attributes().real("softcap", 0);
  if (cap <= 0 && call.output_count() < 4) {
    const bool is_causal = is_plainly_causal(call);
    const Tensor bias = Bias(call, query, key.shape[2], is_causal).values();
    const Tensor y = attention(query, key, to(value, query.dtype), bias, is_causal, scale);
    return {like_first_input(call, y), key, value};
  }

  const std::vector<Tensor> stages =
      score_stages(query, key, Bias(call, query, key.shape[2]).values(), scale, cap);
  const Tensor y =
      matmul(stages.back(), to(share_heads(value, query.shape[1]), stages.back().dtype));
  const int stage = wrap_dim("qk_matmul_output_mode",
                             call.attributes().integer("qk_matmul_output_mode", 0), stages.size());
  return {like_first_input(call, to(y, query.dtype)), key, value, to(stages[stage], query.dtype)};
}

// The state is [batch, heads, key size, value size], and each token adds an outer product to it.
Results run_linear_attention(const Call& call) {
  enum { kPastState = 3, kDecay, kRate };
  const Tensor query = at_least_float32(by_heads(call, kQuery, "q_num_heads"));
  const Tensor key = at_least_float32(by_heads(call, kKey, "kv_num_heads"));
  const Tensor value = at_least_float32(by_heads(call, kValue, "kv_num_heads"));
  const std::string rule = call.attributes().text("update_rule", "gated_delta");
  Tensor gates;
  Tensor rates;
  if (rule.starts_with("gated")) {
    gates = apply(TENON_FN_EXP, {at_least_float32(by_heads(call, kDecay, "kv_num_heads"))});
  }
  if (rule.ends_with("delta")) rates = transpose(unsqueeze(with_rank(call, kRate, 3), 3), 1, 2);

  const Shape state_shape{key.shape[0], key.shape[1], key.shape[3], value.shape[3]};
  Tensor state = call.has(kPastState) ? to(reshape(call[kPastState], state_shape), key.dtype)
                                      : full(state_shape, 0, key.dtype, call.device());
  std::vector<Tensor> rows;
  for (int64_t time = 0; time < query.shape[2].fixed(); ++time) {
    const auto now = [&](const Tensor& x) { return narrow(x, 2, time, 1); };
    if (gates.defined()) state = state * transpose(now(gates), 2, 3);
    Tensor news = now(value);
    if (rates.defined()) news = now(rates) * (news - matmul(now(key), state));
    state = state + transpose(now(key), 2, 3) * news;
    rows.push_back(matmul(now(query), share_heads(state, query.shape[1])));
  }
  const double scale = call.attributes().real("scale", 0);
  const Tensor y = cat(rows, 2) * (scale != 0 ? scale : 1 / std::sqrt(key.shape[3].fixed()));
  const DType dtype = call.shape_only(kQuery).dtype;
  return {like_first_input(call, to(y, dtype)),
          to(state, call.has(kPastState) ? call.shape_only(kPastState).dtype : dtype)};
}

Results run_rotary_embedding(const Call& call) {
  const Tensor x = require_floats(by_heads(call, 0, "num_heads"));
  const int64_t asked = call.attributes().integer("rotary_embedding_dim", 0);
  const Size width = asked == 0 ? x.shape[3] : Size(asked);
  const auto table = [&](std::size_t input) {
    const Tensor rows = call.has(3) ? index_select(call[input], 0, call[3]) : call[input];
    return to(unsqueeze(rows, 1), x.dtype);
  };
  const bool is_interleaved = call.attributes().flag("interleaved");
  return like_first_input(call, rotate_pairs(x, {table(1), table(2), width, is_interleaved}));
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention", 23, run_attention},
      {.name = "LinearAttention",
       .since = 27,
       .run = run_linear_attention,
       .limits = {one_of("update_rule", {"gated_delta", "linear", "gated", "delta"})}},
      {"RotaryEmbedding", 23, run_rotary_embedding},
  };
}

}  // namespace tenon::core::onnx
