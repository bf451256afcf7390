// Activations and the softmax family.
#include <cmath>
#include <limits>

#include "core/model/operators/support.hpp"
#include "core/ops/normalize.hpp"

namespace tenon::core::onnx {
namespace {

Implementation with_alpha(tenon_function function, double fallback) {
  return [=](const Call& call) -> Results {
    return apply(function, {call[0], call.attributes().real("alpha", fallback)});
  };
}

Results run_celu(const Call& call) {
  const double alpha = call.attributes().real("alpha", 1);
  return map_floats(call[0], [&](Expression x) {
    return choose(x > 0, x, alpha * compute(TENON_OP_EXPM1, x / alpha));
  });
}

Results run_selu(const Call& call) {
  const double alpha = call.attributes().real("alpha", 1.67326319217681884765625);
  const double gamma = call.attributes().real("gamma", 1.05070102214813232421875);
  return map_floats(call[0], [&](Expression x) {
    return gamma * choose(x > 0, x, alpha * compute(TENON_OP_EXPM1, x));
  });
}

Results run_gelu(const Call& call) {
  const bool is_exact = call.attributes().text("approximate", "none") == "none";
  return apply(is_exact ? TENON_FN_GELU : TENON_FN_GELU_TANH, {call[0]});
}

Results run_hard_sigmoid(const Call& call) {
  const double alpha = call.attributes().real("alpha", 0.2);
  const double beta = call.attributes().real("beta", 0.5);
  return map_floats(call[0], [&](Expression x) { return min(max(alpha * x + beta, 0), 1); });
}

Results run_prelu(const Call& call) {
  const Tensor x = call[0];
  return where(apply(TENON_FN_LT, {x, 0}), x * call[1], x);
}

Results run_shrink(const Call& call) {
  const double bias = call.attributes().real("bias", 0);
  const double lambda = call.attributes().real("lambd", 0.5);
  const Tensor x = call[0];
  const bool is_whole = bias == std::floor(bias) && std::abs(bias) <= INT32_MAX;
  if (x.element_size() == 8 && is_integer(x.dtype) && is_whole) {  // Too wide for float64.
    return map("shrink", {x}, x.dtype, [&](Expressions in) {
      const Expression real = cast(in[0], TENON_FLOAT64);
      const Expression shift = cast(cast(real.constant(bias), TENON_INT64), in[0].type());
      const Expression above = choose(real > lambda, in[0] - shift, in[0].constant(0));
      return choose(real < -lambda, in[0] + shift, above);
    });
  }
  const Tensor real = is_floating(x.dtype) ? x : to(x, TENON_FLOAT64);
  const Tensor shrunk = map_floats(real, [&](Expression v) {
    return choose(v < -lambda, v + bias, choose(v > lambda, v - bias, v.constant(0)));
  });
  return to(shrunk, x.dtype);
}

Results run_softsign(const Call& call) {
  return map_floats(call[0], [](Expression x) { return x / (1 + compute(TENON_OP_ABS, x)); });
}

Results run_swish(const Call& call) {
  const double alpha = call.attributes().real("alpha", 1);
  if (alpha == 1) return apply(TENON_FN_SILU, {call[0]});
  return map_floats(call[0],
                    [&](Expression x) { return x * compute(TENON_OP_SIGMOID, alpha * x); });
}

Results run_thresholded_relu(const Call& call) {
  const double alpha = call.attributes().real("alpha", 1);
  return map_floats(call[0], [&](Expression x) { return choose(x > alpha, x, x.constant(0)); });
}

Results run_clip(const Call& call) {
  const Tensor x = call[0];
  if (call.opset() < 11) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return apply(TENON_FN_CLAMP, {x, call.attributes().real("min", -kLargest),
                                  call.attributes().real("max", kLargest)});
  }
  if (call.has(1) && call.has(2)) return apply(TENON_FN_CLAMP, {x, call[1], call[2]});
  if (call.has(1)) return apply(TENON_FN_MAXIMUM, {x, call[1]});
  if (call.has(2)) return apply(TENON_FN_MINIMUM, {x, call[2]});
  return x;
}

Tensor hardmax(const Tensor& x, int64_t dim) {
  const Tensor best = reduce(TENON_REDUCE_ARGMAX, x, {dim}, /*keepdim=*/true);
  return to(apply(TENON_FN_EQ, {positions_along(x, dim), best}), x.dtype);
}

// Before opset 13 a row was everything from the axis on.
Implementation over_rows(Tensor (*function)(const Tensor&, int64_t)) {
  return [function](const Call& call) -> Results {
    const Tensor x = call[0];
    const int axis = axis_of(call, x.rank(), call.opset() < 13 ? 1 : -1);
    if (call.opset() >= 13 || axis == x.rank() - 1) return function(x, axis);
    return reshape(function(as_matrix(x, axis), 1), x.shape);
  };
}

}  // namespace

Operators activation_operators() {
  return {
      {"Celu", 12, run_celu},
      {"Clip", 6, run_clip},
      {"Elu", 1, with_alpha(TENON_FN_ELU, 1)},
      {.name = "Gelu",
       .since = 20,
       .run = run_gelu,
       .limits = {one_of("approximate", {"none", "tanh"})}},
      {"Hardmax", 1, over_rows(hardmax)},
      {"HardSigmoid", 1, run_hard_sigmoid},
      {"HardSwish", 14, elementwise(TENON_FN_HARDSWISH)},
      {"LeakyRelu", 1, with_alpha(TENON_FN_LEAKY_RELU, 0.01)},
      {"LogSoftmax", 1, over_rows(log_softmax)},
      {"Mish", 18, elementwise(TENON_FN_MISH)},
      {"PRelu", 7, run_prelu},
      {"Relu", 1, elementwise(TENON_FN_RELU)},
      {"Selu", 6, run_selu},
      {"Shrink", 9, run_shrink},
      {"Sigmoid", 1, elementwise(TENON_FN_SIGMOID)},
      {"Softmax", 1, over_rows(softmax)},
      {"Softplus", 1, elementwise(TENON_FN_SOFTPLUS)},
      {"Softsign", 1, run_softsign},
      {"Swish", 24, run_swish},
      {"ThresholdedRelu", 1, run_thresholded_relu},
  };
}

}  // namespace tenon::core::onnx
