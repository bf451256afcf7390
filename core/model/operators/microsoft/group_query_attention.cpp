// GroupQueryAttention: rotary embeddings, a cache and causal attention in one operator.
//
// Rows are padded on the right, and each has a length of its own, which only the device knows. So
// new keys are written at positions that are data, and the kernel is given the whole cache with a
// count for each row. No node's sizes then follow the length of a carried cache.
#include <algorithm>

#include "core/model/operators/microsoft/family.hpp"
#include "core/node/recording.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/normalize.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core::onnx::microsoft {
namespace {

class GroupQueryAttention {
 public:
  enum Input : std::size_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastPositions,  // seqlens_k
    kTotalLength,
    kCos,
    kSin,
    kPositionIds,
    kScoreBias,
    kHeadSink,
    kInputCount
  };

  explicit GroupQueryAttention(const Call& call)
      : call_(call),
        total_(call.size(kTotalLength)),
        batch_(with_rank(call, kQuery, 3).shape[0]),
        length_(call.shape_only(kQuery).shape[1]),
        past_length_(call.has(kPastKey) ? with_rank(call, kPastKey, 4).shape[2] : 0),
        heads_(positive(call, "num_heads")),
        key_heads_(positive(call, "kv_num_heads")),
        is_causal_(call.attributes().flag("causal", true)) {
    if (heads_ % key_heads_ != 0) {
      refuse(heads_, " query heads cannot share ", key_heads_, " key heads");
    }
    if (length_ == 0) refuse("the query has no tokens");
    if (total_ < length_ || total_ > past_length_ + length_) {
      refuse("'total_sequence_length' is ", total_, ", but there are ", length_,
             " new tokens and a past of at most ", past_length_);
    }
    place_tokens();
  }

  Results run() const {
    const Projections current = project();
    const Tensor keys = update_cache(kPastKey, current.key);
    const Tensor values = update_cache(kPastValue, current.value);
    const Tensor y = needs_scores() ? attend_through_scores(current.query, keys, values)
                                    : attend_in_one_kernel(current.query, keys, values);
    return {join_heads(y), narrow(keys, 2, 0, present_length()),
            narrow(values, 2, 0, present_length())};
  }

 private:
  // Each is [batch, heads, length, size].
  struct Projections {
    Tensor query;
    Tensor key;
    Tensor value;
  };

  // A prompt starts at position 0, whatever the past holds.
  bool is_prompt() const { return total_ == length_; }
  Size present_length() const { return std::max(past_length_, total_); }
  Device& device() const { return call_.device(); }

  // A row whose count is impossible starts beyond any cache, so that writing there fails.
  void place_tokens() {
    constexpr int64_t kOutOfRange = INT32_MAX;
    const Tensor last = require_integers("seqlens_k", call_[kLastPositions]);
    if (last.numel() != batch_)
      refuse("'seqlens_k' is ", last, ", but there are ", batch_, " rows");
    counts_ = to(reshape(last, {batch_}), TENON_INT64) + 1;

    const Tensor least = as_tensor(is_prompt() ? 1 : length_, device());
    starts_ = map("seqlens_k", {counts_, least, as_tensor(total_, device())}, TENON_INT64,
                  [&](Expressions in) {
                    const Expression start = is_prompt() ? in[0].constant(0) : in[0] - in[1];
                    return choose((in[0] >= in[1]) & (in[0] <= in[2]), start,
                                  start.constant(kOutOfRange));
                  });
    positions_ = unsqueeze(starts_, 1);
    if (length_ > 1) positions_ = positions_ + iota(length_, device());
  }

  // Has an index error in the scope name the input that gave the index.
  static OriginScope blame(std::string_view input) {
    return OriginScope([node = OriginScope::label_for("attention"), input] {
      return concat(node, ": a position from '", input, "'");
    });
  }

  // Of a prompt's position_ids only the first counts, as every row's offset.
  Tensor rotary_positions() const {
    if (!call_.has(kPositionIds)) return positions_;
    const Tensor ids = require_integers("position_ids", call_[kPositionIds]);
    if (is_prompt()) return positions_ + to(narrow(flatten(ids), 0, 0, 1), TENON_INT64);
    return with_shape(call_, kPositionIds, "position_ids", positions_.shape);
  }

  Tensor rotated(const Tensor& heads) const {
    const Attributes& attributes = call_.attributes();
    if (!attributes.flag("do_rotary")) return heads;
    const OriginScope origin = blame(call_.has(kPositionIds) ? "position_ids" : "seqlens_k");
    return rotate_pairs(heads, look_up_rotation(call_, kCos, rotary_positions(), heads,
                                                attributes.flag("rotary_interleaved")));
  }

  // A packed token has all its query heads, then its keys, then its values.
  Projections project() const {
    const Tensor first = require_floats(call_[kQuery]);
    if (!call_.has(kKey) && !call_.has(kValue)) {
      const Tensor all = split_heads(first, heads_ + 2 * key_heads_);
      const Tensor turned = rotated(narrow(all, 1, 0, heads_ + key_heads_));
      return {narrow(turned, 1, 0, heads_), narrow(turned, 1, heads_, key_heads_),
              narrow(all, 1, heads_ + key_heads_, key_heads_)};
    }
    const Tensor query = split_heads(first, heads_);
    const auto key_heads = [&](Input input, std::string_view name) {
      const Tensor x =
          with_shape(call_, input, name, {batch_, length_, key_heads_ * query.shape[3]});
      require_same_type(name, first, x);
      return split_heads(x, key_heads_);
    };
    return {rotated(query), rotated(key_heads(kKey, "key")), key_heads(kValue, "value")};
  }

  // A buffer that starts with the past and has room for the present: a carried cache's own, or else
  // a copy. An empty past may have any head size, since exports often leave that symbolic.
  Tensor cache_buffer(Input input, const Tensor& current) const {
    Shape shape = current.shape;
    const Size kept = is_prompt() ? 0 : past_length_;
    Tensor past;
    if (kept > 0) {
      const std::string_view name = input == kPastKey ? "past_key" : "past_value";
      shape[2] = kept;
      past = with_shape(call_, input, name, shape);
      require_same_type(name, current, past);
      Room* const room = call_.value(input).room();
      // A shorter total would overwrite the past, which a run that fails must leave as it was.
      const bool appends = room && room->axis == 2 && total_ == past_length_ + length_;
      if (appends && total_ <= room->buffer.shape[2]) {
        room->is_taken = true;
        return room->buffer;
      }
    }
    shape[2] = present_length();
    Tensor buffer = empty(shape, current.dtype, device());
    if (past.defined()) copy(narrow(buffer, 2, 0, kept), past);
    fill(narrow(buffer, 2, kept, shape[2] - kept), 0);
    return buffer;
  }

  Tensor update_cache(Input past, const Tensor& current) const {
    Tensor buffer = cache_buffer(past, current);
    const OriginScope origin = blame("seqlens_k");
    if (batch_ == 1) {
      append_at(buffer, 2, select(starts_, 0, 0), current);
    } else {
      scatter(buffer, 2, expand(by_query(positions_), current.shape), current,
              TENON_COMBINE_ASSIGN);
    }
    return buffer;
  }

  // From [batch, length] to [batch, 1, length, 1].
  static Tensor by_query(const Tensor& x) { return unsqueeze(unsqueeze(x, 1), 3); }

  // These masks are bools that broadcast to [batch, heads, length, key_count].
  Tensor is_counted(Size key_count) const {
    return apply(TENON_FN_LT, {iota(key_count, device()), along(counts_, 0, 4)});
  }

  // The window counts the query's own token. Undefined if it hides nothing.
  Tensor is_in_window(Size key_count) const {
    const int64_t window = call_.attributes().integer("local_window_size", -1);
    if (window < 0 || total_ <= window) return {};
    return apply(TENON_FN_LT, {by_query(positions_) - iota(key_count, device()), window});
  }

  static Tensor both(const Tensor& a, const Tensor& b) {
    if (!a.defined() || !b.defined()) return a.defined() ? a : b;
    return where(a, b, false);
  }

  Tensor score_bias() const {
    const Tensor bias = require_floats(with_rank(call_, kScoreBias, 4));
    if (bias.shape[3] < total_) {
      refuse("'attention_bias' is ", bias, ", but there are ", total_, " keys");
    }
    return broadcast_to("attention_bias", narrow(bias, 3, 0, total_),
                        {batch_, heads_, length_, total_});
  }

  // With key counts the kernel's diagonal ends at each row's last key, as it should after a past. A
  // prompt's starts at key 0 however short the row is, so its padding is masked instead.
  Tensor attend_in_one_kernel(const Tensor& query, const Tensor& keys, const Tensor& values) const {
    const bool has_bias = call_.has(kScoreBias);
    const Size key_count =
        is_prompt() || has_bias ? total_ : std::min(keys.shape[2], values.shape[2]);
    const Tensor is_visible =
        both(is_prompt() ? is_counted(key_count) : Tensor(), is_in_window(key_count));
    Tensor mask = has_bias ? without_repeats(score_bias()) : Tensor();
    if (is_visible.defined()) {
      mask = has_bias ? where(is_visible, mask, -kInfinity) : where(is_visible, 0.0, -kInfinity);
    }
    if (mask.defined()) mask = expand(mask, {batch_, heads_, length_, key_count});

    Tensor y = empty_like(query);
    dispatch({"group_query_attention",
              tenon_attention_params{score_scale(call_, query), is_causal_, TENON_ZERO_MASKED_ROWS},
              {query, narrow(keys, 2, 0, key_count), narrow(values, 2, 0, key_count), mask,
               is_prompt() ? Tensor() : counts_},
              {y}});
    return y;
  }

  double softcap() const { return call_.attributes().real("softcap", 0); }
  bool has_sink() const {
    return call_.has(kHeadSink) || call_.attributes().integer("smooth_softmax", 0) == 1;
  }
  bool needs_scores() const { return softcap() > 0 || has_sink(); }

  // A sink is one more score for each query, of a key that has no value.
  Tensor softmax_with_sink(const Tensor& scores) const {
    if (!has_sink()) return softmax(scores, -1);
    const Tensor sinks = call_.has(kHeadSink) ? with_shape(call_, kHeadSink, "head_sink", {heads_})
                                              : full({heads_}, 0, scores.dtype, device());
    const Tensor column =
        expand(along(to(sinks, scores.dtype), 1, 4), {batch_, heads_, length_, 1});
    return narrow(softmax(cat(std::array{scores, column}, 3), -1), 3, 0, total_);
  }

  // For what the attention kernel lacks.
  Tensor attend_through_scores(const Tensor& query, const Tensor& keys,
                               const Tensor& values) const {
    // The queries that share a key head become the rows of one product.
    const auto times = [&](const Tensor& rows, const Tensor& matrices) {
      const Shape grouped{batch_, key_heads_, heads_ / key_heads_ * length_, rows.shape[3]};
      return reshape(matmul(reshape(rows, grouped), matrices),
                     {batch_, heads_, length_, matrices.shape[3]});
    };
    const auto used = [&](const Tensor& cache) {
      return at_least_float32(narrow(cache, 2, 0, total_));
    };
    Tensor scores =
        times(at_least_float32(query), transpose(used(keys), 2, 3)) * score_scale(call_, query);
    if (softcap() > 0) scores = apply(TENON_FN_TANH, {scores / softcap()}) * softcap();
    if (call_.has(kScoreBias)) scores = scores + to(score_bias(), scores.dtype);

    const Tensor is_real = is_counted(total_);
    Tensor is_visible = both(is_real, is_in_window(total_));
    if (is_causal_) {
      is_visible =
          both(is_visible, apply(TENON_FN_LE, {iota(total_, device()), by_query(positions_)}));
    }
    // A query that sees no key gives zeros, and what lies past a row's count may be NaN.
    const Tensor weights = softmax_with_sink(where(is_visible, scores, -kInfinity));
    const Tensor real_values = where(transpose(is_real, 2, 3), used(values), 0);
    return to(times(where(is_visible, weights, 0), real_values), query.dtype);
  }

  const Call& call_;
  Size total_;  // The longest row's past and new tokens together.
  Size batch_;
  Size length_;
  Size past_length_;  // Of the tensor, which may be longer than any row.
  int64_t heads_;
  int64_t key_heads_;
  bool is_causal_;

  Tensor counts_;     // int64[batch]: each row's past and new tokens together.
  Tensor starts_;     // int64[batch]: where its new tokens begin.
  Tensor positions_;  // int64[batch, length]: where each of them goes.
};

// A window of 0 once meant no window, and now hides every key.
std::string unusable_window(const NodeProto& node) {
  const int64_t window = node.attributes.integer("local_window_size", -1);
  if (window == 0) return "local_window_size 0";
  const bool is_causal = node.attributes.flag("causal", true);
  return window > 0 && !is_causal ? "local_window_size but causal 0" : "";
}

}  // namespace

// The epsilons belong to the norms of queries and keys, which are refused by their inputs.
Operators group_query_attention_rows() {
  const Operator op{.name = "com.microsoft.GroupQueryAttention",
                    .run = [](const Call& call) { return GroupQueryAttention(call).run(); },
                    .steering = {GroupQueryAttention::kTotalLength}};
  return {with_schema(
      op,
      {.input_count = GroupQueryAttention::kInputCount,
       .attributes = {"causal", "do_rotary", "k_norm_epsilon", "k_quant_type", "kv_cache_bit_width",
                      "kv_num_heads", "local_window_size", "num_heads", "q_norm_epsilon",
                      "qk_norm_epsilon", "qk_output", "rotary_interleaved", "scale",
                      "sliding_window_cache", "smooth_softmax", "softcap", "v_quant_type"},
       .later_inputs = {"k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"},
       .limits = {one_of("k_quant_type", {"NONE"}), one_of("v_quant_type", {"NONE"}),
                  integer_in("kv_cache_bit_width", {0}), integer_in("qk_output", {0}),
                  integer_in("sliding_window_cache", {0}), integer_in("smooth_softmax", {-1, 0, 1}),
                  unusable_window}})};
}

}  // namespace tenon::core::onnx::microsoft
