// Attention and its 8-bit form, which project their own input, and MultiHeadAttention, which is
// given the projections.
#include "core/ops/attention.hpp"
#include "core/model/operators/microsoft/family.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/quantized.hpp"

namespace tenon::core::onnx::microsoft {
namespace {

// Whether each key is in its row's range, as [batch, 1, 1, keys]. The list holds each row's end. At
// twice that length it goes on with their starts; a third form goes on with offsets, for a GPU.
Tensor is_in_range(const Tensor& list, Size batch, Size key_count) {
  const auto part = [&](Size first) { return along(narrow(list, 0, first, batch), 0, 4); };
  const Tensor keys = iota(key_count, list.device());
  const Size length = list.shape[0];
  if (length == batch || length == 3 * batch + 2) return apply(TENON_FN_LT, {keys, part(0)});
  if (length != 2 * batch) {
    refuse("the mask is ", list, ", but a list for ", batch, " rows has ", batch, ", ", 2 * batch,
           " or ", 3 * batch + 2, " entries");
  }
  return where(apply(TENON_FN_LT, {keys, part(batch)}), false, apply(TENON_FN_LT, {keys, part(0)}));
}

Tensor is_unmasked(const Tensor& mask, Size batch, Size key_count) {
  require_integers("mask", mask);
  if (mask.rank() == 1) return is_in_range(mask, batch, key_count);
  if (mask.rank() != 2 && mask.rank() != 3) {
    refuse("the mask is ", mask, ", but must have rank 1, 2 or 3");
  }
  const Tensor by_query = mask.rank() == 2 ? unsqueeze(mask, 1) : mask;
  return apply(TENON_FN_GT, {unsqueeze(by_query, 1), 0});
}

// The node's optional inputs that change the scores.
struct ScoreInputs {
  Tensor mask;
  Tensor bias;
};

// Heads in, and [batch, length, hidden size] out. The queries are the last of the keys' tokens.
Tensor attend(const Call& call, const Tensor& query, const Tensor& key, const Tensor& value,
              const ScoreInputs& inputs) {
  const Size length = query.shape[2];
  const Size key_count = key.shape[2];
  Tensor terms = inputs.bias.defined() ? require_floats(inputs.bias) : Tensor();
  if (inputs.mask.defined()) {
    // The filter is finite, so a row that is all masked still attends to its keys.
    const double filter = call.attributes().real("mask_filter_value", -10000);
    const Tensor padding = where(is_unmasked(inputs.mask, query.shape[0], key_count), 0.0, filter);
    terms = terms.defined() ? terms + padding : padding;
  }

  bool is_causal = call.attributes().flag("unidirectional") && length > 1;
  if (is_causal && key_count != length) {  // The kernel's diagonal would start at the first key.
    const Tensor queries = unsqueeze(count_from(key_count - length, length, call.device()), 1);
    const Tensor is_earlier = apply(TENON_FN_LE, {iota(key_count, call.device()), queries});
    terms = terms.defined() ? where(is_earlier, terms, -kInfinity) : is_earlier;
    is_causal = false;
  }
  return join_heads(attention(query, key, value, terms, is_causal, score_scale(call, query)));
}

// An empty past may have any head size, since exports often leave that symbolic.
Tensor after_past(const Call& call, std::size_t past, const Tensor& current) {
  if (!call.has(past) || with_rank(call, past, current.rank()).size(-2) == 0) return current;
  return join_to_past(call, past, current, -2);
}

std::vector<Size> projection_sizes(const Call& call, Size total) {
  const std::vector<int64_t> sizes = call.attributes().integers("qkv_hidden_sizes");
  if (sizes.empty()) return {total / 3, total / 3, total / 3};
  require_length("qkv_hidden_sizes", sizes.size(), 3);
  return {sizes.begin(), sizes.end()};
}

// `projected` holds each token's query, key and value. The past and the present stack keys and
// values as [2, batch, heads, length, size].
Results attend_to_self(const Call& call, const Tensor& projected, std::size_t past,
                       const ScoreInputs& inputs) {
  Results parts = split(projected, 2, projection_sizes(call, projected.shape[2]));
  for (Tensor& part : parts)
    part = split_heads(part, positive(call, "num_heads"));
  if (!call.has(past) && !call.names_output(1)) {
    return attend(call, parts[0], parts[1], parts[2], inputs);
  }
  const Tensor present = after_past(call, past, stack(std::span(parts).subspan(1), 0));
  return {attend(call, parts[0], select(present, 0, 0), select(present, 0, 1), inputs), present};
}

Results run_attention(const Call& call) {
  enum { kX, kWeights, kBias, kMask, kPast, kScoreBias };
  const Tensor product = matmul(with_rank(call, kX, 3), with_rank(call, kWeights, 2));
  return attend_to_self(call, plus_bias(call, product, kBias), kPast,
                        {call.optional(kMask), call.optional(kScoreBias)});
}

Results run_quantized_attention(const Call& call) {
  enum { kX, kWeights, kBias, kXScale, kWeightScale, kMask, kXZero, kWeightZero, kPast };
  const Tensor weights = with_rank(call, kWeights, 2);
  const Size columns = weights.shape[1];
  const auto parameter = [&](std::size_t input, std::string_view name, Size count) {
    const Tensor given = call.optional(input);
    if (!given.defined()) return Tensor();
    return given.numel() == 1 ? reshape(given, {}) : with_shape(call, input, name, {count});
  };
  const Quantized x{with_rank(call, kX, 3), parameter(kXScale, "input_scale", 1),
                    parameter(kXZero, "input_zero_point", 1)};
  const Quantized w{weights, parameter(kWeightScale, "weight_scale", columns),
                    parameter(kWeightZero, "weight_zero_point", columns)};
  require_integers("input", x.values);
  if (!x.scale.defined() || !w.scale.defined()) malformed("a scale is missing");
  const Tensor bias = with_shape(call, kBias, "bias", {columns});
  const Tensor projected = to(quantized_matmul(x, w, {.bias = bias}), require_floats(bias).dtype);
  return attend_to_self(call, projected, kPast, {call.optional(kMask)});
}

// The `count` tensors in x[batch, length, heads, count, size], each as [batch, length, hidden
// size].
Results unpack(const Tensor& x, int count) {
  if (x.rank() != 5 || x.shape[3] != count) {
    refuse("a packed input must be [batch, length, heads, ", count, ", size], not ", x.shape);
  }
  Results parts;
  for (int part = 0; part < count; ++part)
    parts.push_back(flatten(select(x, 3, part), 2));
  return parts;
}

// The query, key and value. The last two have rank 4 if they are ready-made heads.
Results given_projections(const Call& call) {
  if (!call.has(1) && !call.has(2)) return unpack(call[0], 3);
  const Tensor query = with_rank(call, 0, 3);
  if (!call.has(2)) {
    const Results packed = unpack(call[1], 2);
    return {query, packed[0], packed[1]};
  }
  const int rank = call.shape_only(1).rank() == 4 ? 4 : 3;
  return {query, with_rank(call, 1, rank), with_rank(call, 2, rank)};
}

// The same as heads. Ready-made ones have had their share of the bias already.
Results biased_heads(const Call& call, Results parts, std::size_t bias_input) {
  const int64_t heads = positive(call, "num_heads");
  std::vector<Size> sizes;
  for (const Tensor& part : parts)
    sizes.push_back(part.rank() == 4 ? part.shape[1] * part.shape[3] : part.shape[2]);
  Results biases;
  if (call.has(bias_input)) {
    biases =
        split(with_shape(call, bias_input, "bias", {sizes[0] + sizes[1] + sizes[2]}), 0, sizes);
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].rank() == 4) continue;
    parts[i] = split_heads(biases.empty() ? parts[i] : parts[i] + biases[i], heads);
  }
  return parts;
}

Results run_multi_head_attention(const Call& call) {
  enum { kBias = 3, kMask, kScoreBias, kPastKey, kPastValue };
  const Results given = given_projections(call);
  if (given[1].rank() == 4 && call.has(kPastKey)) {
    refuse("a key of rank 4 is a whole cache, so it cannot follow 'past_key'");
  }
  const Results heads = biased_heads(call, given, kBias);
  // ONNX Runtime's kernels disagree about where the diagonal then lies.
  if (call.attributes().flag("unidirectional") && heads[0].shape[2] != heads[1].shape[2]) {
    fail(TENON_ERROR_UNSUPPORTED, "'unidirectional' needs a new key for each query, not ",
         heads[1].shape[2], " for ", heads[0].shape[2]);
  }
  const Tensor key = after_past(call, kPastKey, heads[1]);
  const Tensor value = after_past(call, kPastValue, heads[2]);
  const ScoreInputs inputs{call.optional(kMask), call.optional(kScoreBias)};
  return {attend(call, heads[0], key, value, inputs), key, value};
}

std::string asks_for_scores(const NodeProto& node) {
  return node.outputs.size() > 3 && !node.outputs[3].empty() ? "the output 'qk'" : "";
}

}  // namespace

Operators attention_rows() {
  const std::vector<Limit> plain{integer_in("do_rotary", {0}),
                                 integer_in("past_present_share_buffer", {0})};
  return {
      row("com.microsoft.Attention", run_attention,
          {.input_count = 6,
           .attributes = {"do_rotary", "mask_filter_value", "num_heads",
                          "past_present_share_buffer", "qkv_hidden_sizes", "rotary_embedding_dim",
                          "scale", "unidirectional"},
           .later_inputs = {"past_sequence_length"},
           .limits = plain}),
      row("com.microsoft.MultiHeadAttention", run_multi_head_attention,
          {.input_count = 8,
           .attributes = {"mask_filter_value", "num_heads", "scale", "unidirectional"},
           .later_inputs = {"past_sequence_length", "cache_indirection"},
           .limits = {asks_for_scores}}),
      row("com.microsoft.QAttention", run_quantized_attention,
          {.input_count = 9,
           .attributes = {"do_rotary", "mask_filter_value", "num_heads",
                          "past_present_share_buffer", "scale", "unidirectional"},
           .limits = plain}),
  };
}

}  // namespace tenon::core::onnx::microsoft
