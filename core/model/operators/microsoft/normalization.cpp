// Normalisations, fused with the sums or the embeddings before them.
#include "core/model/operators/microsoft/family.hpp"
#include "core/ops/normalize.hpp"
#include "core/ops/quantize.hpp"

namespace tenon::core::onnx::microsoft {
namespace {

double layer_epsilon(const Call& call) {
  return call.attributes().real("epsilon", 1e-12);
}

Tensor float32_mean(const Tensor& x, const Dims& dims) {
  return to(reduce(TENON_REDUCE_MEAN, at_least_float32(x), dims, /*keepdim=*/true), TENON_FLOAT32);
}

Tensor inverse_rms(const Tensor& x, const Dims& dims, double epsilon) {
  const Tensor wide = at_least_float32(x);
  return apply(TENON_FN_RSQRT, {float32_mean(wide * wide, dims) + epsilon});
}

// The bias goes first, as in a product's epilogue, so that the whole sum can join the product that
// made the input.
Tensor skip_sum(const Call& call, std::size_t bias) {
  const Tensor x = require_floats(with_least_rank(call, 0, 1));
  return plus_bias(call, x, bias) + broadcast_to("skip", call[1], x.shape);
}

// Outputs 1 and 2 are statistics for training, which most nodes leave unnamed.
Results skip_results(const Call& call, const Tensor& y, const Tensor& total, bool is_centred) {
  if (!call.names_output(1) && !call.names_output(2)) return {y, y, y, total};
  const Tensor own_mean = float32_mean(total, {-1});
  const Tensor mean = is_centred ? own_mean : zeros_like(own_mean);
  return {y, mean, inverse_rms(total - mean, {-1}, layer_epsilon(call)), total};
}

Results run_skip_layer_normalization(const Call& call) {
  enum { kGamma = 2, kBeta, kBias };
  const Tensor total = skip_sum(call, kBias);
  const Tensor y =
      layer_norm(total, {total.size(-1)}, call[kGamma], call.optional(kBeta), layer_epsilon(call));
  return skip_results(call, y, total, /*is_centred=*/true);
}

Results run_skip_simplified_layer_normalization(const Call& call) {
  enum { kGamma = 2, kBias };
  const Tensor total = skip_sum(call, kBias);
  const Tensor y = rms_norm(total, {total.size(-1)}, call[kGamma], layer_epsilon(call));
  return skip_results(call, y, total, /*is_centred=*/false);
}

Results run_simplified_layer_normalization(const Call& call) {
  Results results = find_operator("RMSNormalization")->run(call);
  if (!call.names_output(1)) return results;
  const Tensor x = call[0];
  const Dims dims = Dims::iota(x.rank()).slice(axis_of(call, x.rank(), -1));
  results.push_back(inverse_rms(x, dims, call.attributes().real("epsilon", 1e-5)));
  return results;
}

enum EmbedInput {
  kIds,
  kSegmentIds,
  kWords,
  kPlaces,
  kSegments,
  kEmbedGamma,
  kEmbedBeta,
  kEmbedMask
};

// Gives the reals that some of a weight's elements stand for. The weight is known by its input.
using Decoder = std::function<Tensor(const Tensor& elements, std::size_t input)>;

Results embed(const Call& call, const Tensor& position_ids, const Decoder& decode) {
  const Shape tokens = with_rank(call, kIds, 2).shape;
  const auto look_up = [&](std::size_t table, const Tensor& ids) {
    return decode(index_select(with_rank(call, table, 2), 0, ids), table);
  };
  const auto first_places = [&] {
    const Tensor table = with_rank(call, kPlaces, 2);
    if (tokens[1] > table.shape[0]) {
      refuse("'position_embedding' has ", table.shape[0], " rows, too few for ", tokens[1],
             " tokens");
    }
    return decode(narrow(table, 0, 0, tokens[1]), kPlaces);
  };

  Tensor total = look_up(kWords, call[kIds]);
  const Tensor places = position_ids.defined() ? look_up(kPlaces, position_ids) : first_places();
  total = total + broadcast_to("position_embedding", places, total.shape);
  if (call.has(kSegmentIds) || call.has(kSegments)) {
    const Tensor segments = look_up(kSegments, call[kSegmentIds]);
    total = total + broadcast_to("segment_embedding", segments, total.shape);
  }
  const Tensor y = layer_norm(total, {total.size(-1)}, decode(call[kEmbedGamma], kEmbedGamma),
                              decode(call[kEmbedBeta], kEmbedBeta), layer_epsilon(call));
  if (!call.has(kEmbedMask)) return {y, full({tokens[0]}, 0, TENON_INT32, call.device()), total};
  const Tensor is_one = apply(TENON_FN_EQ, {with_shape(call, kEmbedMask, "mask", tokens), 1});
  return {y, to(sum(is_one, {1}), TENON_INT32), total};
}

Results run_embed_layer_normalization(const Call& call) {
  return embed(call, call.optional(kEmbedMask + 1), [](const Tensor& x, std::size_t) { return x; });
}

// After the mask come the five weights' scales, and then their zero points.
Results run_qembed_layer_normalization(const Call& call) {
  constexpr std::size_t kWeightCount = kEmbedMask - kWords;
  return embed(call, {}, [&](const Tensor& x, std::size_t input) {
    const std::size_t scale = input + kWeightCount + 1;
    return dequantize({x, reshape(call[scale], {}), reshape(call[scale + kWeightCount], {})});
  });
}

int channel_dim(const Call& call) {
  return call.attributes().flag("channels_last", true) ? 3 : 1;
}

Tensor normalize_groups(const Call& call, const Tensor& x) {
  const Tensor y = group_norm(move_dim(x, channel_dim(call), 1), positive(call, "groups"), call[1],
                              call[2], call.attributes().real("epsilon", 1e-5));
  const bool has_silu = call.attributes().flag("activation");
  return move_dim(has_silu ? apply(TENON_FN_SILU, {y}) : y, 1, channel_dim(call));
}

Results run_group_norm(const Call& call) {
  return normalize_groups(call, with_rank(call, 0, 4));
}

// The channels are last. A skip of rank 2 has a row for each image.
Results run_skip_group_norm(const Call& call) {
  enum { kSkip = 3, kBias };
  const Tensor x = with_rank(call, 0, 4);
  const Tensor given = call[kSkip];
  const Tensor skip = given.rank() == 2 ? unsqueeze(unsqueeze(given, 1), 1) : given;
  const Tensor total = plus_bias(call, x, kBias) + broadcast_to("skip", skip, x.shape);
  return {normalize_groups(call, total), total};
}

}  // namespace

Operators normalization_rows() {
  const std::vector<std::string_view> of_groups{"activation", "channels_last", "epsilon", "groups"};
  const Limit known_activation = integer_in("activation", {0, 1});
  return {
      row("com.microsoft.EmbedLayerNormalization", run_embed_layer_normalization,
          {.input_count = 9,
           .attributes = {"epsilon", "mask_index_type"},
           .limits = {integer_in("mask_index_type", {0, 1})}}),
      row("com.microsoft.QEmbedLayerNormalization", run_qembed_layer_normalization,
          {18, {"epsilon"}}),
      row("com.microsoft.GroupNorm", run_group_norm,
          {.input_count = 3, .attributes = of_groups, .limits = {known_activation}}),
      row("com.microsoft.SkipGroupNorm", run_skip_group_norm,
          {.input_count = 5,
           .attributes = of_groups,
           .limits = {known_activation, integer_in("channels_last", {1})}}),
      row("com.microsoft.SkipLayerNormalization", run_skip_layer_normalization, {5, {"epsilon"}}),
      row("com.microsoft.SkipSimplifiedLayerNormalization", run_skip_simplified_layer_normalization,
          {4, {"epsilon"}}),
      // ONNX Runtime put this one in the default domain.
      row("SimplifiedLayerNormalization", run_simplified_layer_normalization,
          {.input_count = 2,
           .attributes = {"axis", "epsilon", "stash_type"},
           .limits = {integer_in("stash_type", {1})}}),
  };
}

}  // namespace tenon::core::onnx::microsoft
