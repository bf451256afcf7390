#include "core/ops/normalize.hpp"

#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

Tensor run_softmax(const char* op, const Tensor& x, int64_t dim, bool logarithm) {
  require_floating(op, x);
  Tensor result = empty_like(x);
  dispatch(
      {op, tenon_softmax_params{logarithm}, {as_rows(op, x, dim)}, {as_rows(op, result, dim)}});
  return result;
}

// A weight, bias or statistic that has the shape `expected` or is left out, as one row.
Tensor parameter(std::string_view op, std::string_view what, const Tensor& x,
                 const Shape& expected) {
  if (!x.defined()) return x;
  require_floating(op, x);
  if (x.shape != expected) reject(op, "the ", what, " must be ", expected, ", not ", x.shape);
  return reshape(x, {x.numel()});
}

Tensor normalize_last_dims(const char* op, const Tensor& x, const Shape& shape,
                           const Tensor& weight, const Tensor& bias,
                           tenon_normalize_params params) {
  require_floating(op, x);
  const int first = x.rank() - shape.size();
  if (shape.empty() || first < 0 || x.shape.slice(first) != shape) {
    reject(op, "the input ", x.shape, " does not end in the normalised shape ", shape);
  }
  const Tensor scale = parameter(op, "weight", weight, shape);
  const Tensor shift = parameter(op, "bias", bias, shape);
  Tensor result = empty_like(x);
  dispatch({op, params, {flatten(x, first), scale, shift}, {flatten(result, first)}});
  return result;
}

Size channels_of(std::string_view op, const Tensor& x) {
  require_floating(op, x);
  if (x.rank() < 2) reject(op, "the input must be [batch, channels, ...], not ", x.shape);
  return x.size(1);
}

// A parameter with a value for each channel of x[N, C, ...], ready to broadcast against it.
Tensor per_channel(std::string_view op, std::string_view what, const Tensor& values,
                   const Tensor& x) {
  const Tensor row = parameter(op, what, values, {x.size(1)});
  if (!row.defined()) return {};
  return view(to(row, widened(x.dtype)), row.shape + Shape::filled(x.rank() - 2, 1));
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t dim) {
  return run_softmax("softmax", x, dim, false);
}

Tensor log_softmax(const Tensor& x, int64_t dim) {
  return run_softmax("log_softmax", x, dim, true);
}

Tensor layer_norm(const Tensor& x, const Shape& shape, const Tensor& weight, const Tensor& bias,
                  double epsilon) {
  return normalize_last_dims("layer_norm", x, shape, weight, bias, {epsilon, true});
}

Tensor rms_norm(const Tensor& x, const Shape& shape, const Tensor& weight, double epsilon) {
  return normalize_last_dims("rms_norm", x, shape, weight, {}, {epsilon, false});
}

Tensor group_norm(const Tensor& x, Size groups, const Tensor& weight, const Tensor& bias,
                  double epsilon) {
  constexpr const char* op = "group_norm";
  const Size channels = channels_of(op, x);
  if (groups < 1 || channels % groups != 0) {
    reject(op, "cannot split the ", channels, " channels of ", x.shape, " into ", groups,
           " groups");
  }
  const auto for_each_image = [&](std::string_view what, const Tensor& values) {
    const Tensor row = parameter(op, what, values, {channels});
    return row.defined() ? expand(row, {x.size(0), channels}) : row;
  };
  const Tensor image = x.rank() > TENON_MAX_RANK ? flatten(x, 2) : x;
  const Tensor result = empty_like(image);
  dispatch({op,
            tenon_group_normalize_params{epsilon, groups.fixed()},
            {image, for_each_image("weight", weight), for_each_image("bias", bias), {}, {}},
            {result}});
  return view(result, x.shape);
}

Tensor batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance, const Tensor& weight,
                  const Tensor& bias, double epsilon) {
  constexpr const char* op = "batch_norm";
  channels_of(op, x);
  // One scale and one shift for each channel, which a capture folds if they are constant.
  Tensor scale = apply(TENON_FN_RSQRT, {per_channel(op, "variance", variance, x) + epsilon});
  if (weight.defined()) scale = scale * per_channel(op, "weight", weight, x);
  Tensor shift = apply(TENON_FN_NEG, {per_channel(op, "mean", mean, x) * scale});
  if (bias.defined()) shift = shift + per_channel(op, "bias", bias, x);
  return map(op, {x, scale, shift}, x.dtype, [](Expressions in) { return in[0] * in[1] + in[2]; });
}

}  // namespace tenon::core
