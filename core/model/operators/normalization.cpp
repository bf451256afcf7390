// Normalisations.
#include <algorithm>

#include "core/model/operators/support.hpp"
#include "core/ops/normalize.hpp"

namespace tenon::core::onnx {
namespace {

double epsilon_of(const Call& call) {
  return call.attributes().real("epsilon", 1e-5);
}

Tensor mean_of(const Tensor& x, const Dims& dims, bool keepdim) {
  return reduce(TENON_REDUCE_MEAN, x, dims, keepdim);
}

// Before opset 14 a node asked for training by naming the statistics among its outputs.
bool is_training(const Call& call) {
  if (call.opset() >= 14) return call.attributes().flag("training_mode");
  return call.names_output_after(0);
}

// The input as [N, features, ...], with one set of statistics for each feature.
Tensor by_feature(const Call& call) {
  const Tensor x = with_least_rank(call, 0, 1);
  // Some exporters write spatial = 0 beside statistics that are for each channel all the same.
  const bool is_per_position = !call.attributes().flag("spatial", true) &&
                               call.shape_only(1).numel() == as_matrix(x, 1).size(1);
  return x.rank() == 1 || is_per_position ? as_matrix(x, 1) : x;
}

Results run_batch_normalization(const Call& call) {
  enum { kX, kScale, kBias, kMean, kVariance };
  const Tensor x = by_feature(call);
  const auto normalized = [&](const Tensor& mean, const Tensor& variance) {
    const Tensor y = batch_norm(x, flatten(mean), flatten(variance), flatten(call[kScale]),
                                flatten(call[kBias]), epsilon_of(call));
    return reshape(y, call.shape_only(kX).shape);
  };
  if (!is_training(call)) return normalized(call[kMean], call[kVariance]);

  Dims dims = Dims::iota(x.rank());
  dims.erase(1);
  const Shape shape = call.shape_only(kMean).shape;
  const Tensor mean = reshape(mean_of(at_least_float32(x), dims, /*keepdim=*/false), shape);
  const Tensor variance = reshape(var(at_least_float32(x), dims, 0, /*keepdim=*/false), shape);
  const double momentum = call.attributes().real("momentum", 0.9);
  const auto updated = [&](const Tensor& running, const Tensor& current) {
    return to(running * momentum + current * (1 - momentum), running.dtype);
  };
  // The last output, "saved_var", is the inverse deviation in ONNX Runtime.
  return {normalized(mean, variance), updated(call[kMean], mean),
          updated(call[kVariance], variance), to(mean, x.dtype),
          to(apply(TENON_FN_RSQRT, {variance + epsilon_of(call)}), x.dtype)};
}

Results run_instance_normalization(const Call& call) {
  const Tensor x = with_least_rank(call, 0, 2);
  return group_norm(x, x.shape[1], call[1], call[2], epsilon_of(call));
}

Results run_group_normalization(const Call& call) {
  const Tensor x = with_least_rank(call, 0, 2);
  const int64_t groups = positive(call, "num_groups");
  // Opset 18 had a scale and a bias for each group.
  const auto per_channel = [&](const Tensor& values) {
    if (values.numel() == x.shape[1]) return values;
    return flatten(expand(unsqueeze(values, 1), {groups, x.shape[1] / groups}));
  };
  return group_norm(x, groups, per_channel(call[1]), per_channel(call[2]), epsilon_of(call));
}

// The kernel takes a scale or a bias only in the shape of a row, but ONNX lets them broadcast.
bool fits_row(const Tensor& values, const Shape& row) {
  return !values.defined() || values.shape == row;
}

Tensor scale_and_shift(const Tensor& unit, const Tensor& scale, const Tensor& bias) {
  const Tensor scaled = unit * expand(scale, unit.shape);
  return bias.defined() ? scaled + expand(bias, unit.shape) : scaled;
}

Results run_layer_normalization(const Call& call) {
  const Tensor x = call[0];
  const Tensor scale = call[1];
  const Tensor bias = call.optional(2);
  const int axis = axis_of(call, x.rank(), -1);
  const Shape row = x.shape.slice(axis);
  const double epsilon = epsilon_of(call);
  const Tensor y = fits_row(scale, row) && fits_row(bias, row)
                       ? layer_norm(x, row, scale, bias, epsilon)
                       : scale_and_shift(layer_norm(x, row, {}, {}, epsilon), scale, bias);
  if (call.output_count() < 2) return y;

  const Dims dims = Dims::iota(x.rank()).slice(axis);
  const DType stash = type_of(call, "stash_type", TENON_FLOAT32);
  const Tensor variance = var(at_least_float32(x), dims, 0, /*keepdim=*/true);
  return {y, to(mean_of(at_least_float32(x), dims, /*keepdim=*/true), stash),
          to(apply(TENON_FN_RSQRT, {variance + epsilon}), stash)};
}

Results run_rms_normalization(const Call& call) {
  const Tensor x = call[0];
  const Tensor scale = call[1];
  const Shape row = x.shape.slice(axis_of(call, x.rank(), -1));
  const Tensor y = fits_row(scale, row)
                       ? rms_norm(x, row, scale, epsilon_of(call))
                       : scale_and_shift(rms_norm(x, row, {}, epsilon_of(call)), scale, {});
  return to(y, scale.dtype);
}

Results run_lp_normalization(const Call& call) {
  const Tensor given = call[0];
  const Tensor x = at_least_float32(given);
  const Tensor length = norm(x, positive(call, "p", 2), {axis_of(call, x.rank(), -1)}, true);
  return to(where(apply(TENON_FN_EQ, {length, 0}), 0, x / length), given.dtype);
}

// Before opset 9 a flag chose between two sets of axes.
Dims normalized_axes(const Attributes& attributes) {
  if (attributes.has("axes")) return attributes.dims("axes");
  return attributes.flag("across_channels") ? Dims{0, 1, 2, 3} : Dims{0, 2, 3};
}

Results run_mean_variance_normalization(const Call& call) {
  constexpr double kEpsilon = 1e-9;
  const Tensor given = call[0];
  const Tensor x = at_least_float32(given);
  const Dims dims = normalized_axes(call.attributes());
  const Tensor centred = x - mean_of(x, dims, /*keepdim=*/true);
  if (!call.attributes().flag("normalize_variance", true)) return to(centred, given.dtype);
  const Tensor deviation = apply(TENON_FN_SQRT, {var(x, dims, 0, /*keepdim=*/true)});
  return to(centred / (deviation + kEpsilon), given.dtype);
}

Results run_lrn(const Call& call) {
  const Attributes& attributes = call.attributes();
  const Tensor given = with_least_rank(call, 0, 2);
  const Tensor x = at_least_float32(given);
  const int64_t size = positive(call, "size");
  Shape before = Shape::filled(x.rank(), 0);
  Shape after = before;
  // A window that reaches past all the other channels adds only zeros.
  const Size farthest = std::max<Size>(x.shape[1] - 1, 0);
  before[1] = std::min<Size>((size - 1) / 2, farthest);
  after[1] = std::min<Size>(size / 2, farthest);

  // A view whose extra dimension runs over each channel's neighbours.
  Tensor neighbours = pad(x * x, before, after, 0);
  neighbours.shape = x.shape + Shape{before[1] + after[1] + 1};
  neighbours.strides.push_back(neighbours.strides[1]);
  const Tensor energy = sum(neighbours, {-1}) / size;
  const Tensor base = attributes.real("bias", 1) + attributes.real("alpha", 1e-4) * energy;
  return to(x / apply(TENON_FN_POW, {base, attributes.real("beta", 0.75)}), given.dtype);
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", 7, run_batch_normalization},
      {"GroupNormalization", 18, run_group_normalization},
      {"InstanceNormalization", 1, run_instance_normalization},
      {"LayerNormalization", 1, run_layer_normalization},
      {"LpNormalization", 1, run_lp_normalization},
      {"LRN", 1, run_lrn},
      {"MeanVarianceNormalization", 1, run_mean_variance_normalization},
      {"RMSNormalization", 23, run_rms_normalization},
  };
}

}  // namespace tenon::core::onnx
