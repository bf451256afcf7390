// Operators that draw random numbers.
#include "core/model/operators/support.hpp"
#include "core/ops/selection.hpp"

namespace tenon::core::onnx {
namespace {

// The operators that end in "Like" take their shape and type from an input.
Shape random_shape(const Call& call) {
  return call.has(0) ? call.shape_only(0).shape : Shape(call.attributes().dims("shape"));
}

DType random_type(const Call& call) {
  return type_of(call, "dtype", call.has(0) ? call.shape_only(0).dtype : DType{TENON_FLOAT32});
}

Results run_random_normal(const Call& call) {
  const Tensor unit = call.generator().normal(random_shape(call), random_type(call));
  return unit * call.attributes().real("scale", 1) + call.attributes().real("mean", 0);
}

Results run_random_uniform(const Call& call) {
  const double low = call.attributes().real("low", 0);
  const double high = call.attributes().real("high", 1);
  return call.generator().uniform(random_shape(call), random_type(call)) * (high - low) + low;
}

Results run_bernoulli(const Call& call) {
  const Tensor chance = at_least_float32(call[0]);
  const Tensor draws = call.generator().uniform(chance.shape, chance.dtype);
  return to(apply(TENON_FN_LT, {draws, chance}), random_type(call));
}

// Each draw is a point in the total weight, whose class a search of the cumulative sum finds.
Results run_multinomial(const Call& call) {
  const Tensor logits = with_rank(call, 0, 2);
  const Tensor peak = reduce(TENON_REDUCE_AMAX, logits, {1}, /*keepdim=*/true);
  const Tensor weights = map("multinomial", {logits, peak}, TENON_FLOAT64, [](Expressions in) {
    // Equal infinities have no difference to take.
    const Expression gap = cast(in[0], TENON_FLOAT64) - cast(in[1], TENON_FLOAT64);
    return choose(equal(in[0], in[1]), gap.constant(1), compute(TENON_OP_EXP, gap));
  });
  const Tensor totals = scan(TENON_COMBINE_SUM, weights, 1);
  const Shape shape{logits.shape[0], positive(call, "sample_size", 1)};
  const Tensor points =
      call.generator().uniform(shape, TENON_FLOAT64) * unsqueeze(select(totals, 1, -1), 1);
  return to(first_above(totals, points), type_of(call, "dtype", TENON_INT32));
}

// Outside training it passes its input on, and draws nothing.
Results run_dropout(const Call& call) {
  enum { kX, kRatio, kIsTraining };
  const Tensor x = call[kX];
  const bool is_training = call.has(kIsTraining) && call.integer(kIsTraining) != 0;
  if (!is_training) {
    if (call.output_count() < 2) return x;
    return {x, full(x.shape, 1, call.opset() < 10 ? x.dtype : DType{TENON_BOOL}, call.device())};
  }
  const double ratio = call.has(kRatio) ? call.number(kRatio).real() : 0.5;
  if (!(ratio >= 0 && ratio < 1)) refuse("the ratio must be at least 0 and below 1, not ", ratio);
  const Tensor is_kept =
      apply(TENON_FN_GE, {call.generator().uniform(x.shape, TENON_FLOAT32), ratio});
  return {where(is_kept, require_floats(x) / (1 - ratio), 0), is_kept};
}

Operator random(std::string_view name, int64_t since, Implementation run) {
  return {.name = name,
          .since = since,
          .run = std::move(run),
          .limits = {type_in("dtype")},
          .is_random = true};
}

}  // namespace

Operators random_operators() {
  return {
      random("Bernoulli", 15, run_bernoulli),
      {.name = "Dropout", .since = 7, .run = run_dropout, .steering = {1, 2}, .is_random = true},
      random("Multinomial", 7, run_multinomial),
      random("RandomNormal", 1, run_random_normal),
      random("RandomNormalLike", 1, run_random_normal),
      random("RandomUniform", 1, run_random_uniform),
      random("RandomUniformLike", 1, run_random_uniform),
  };
}

}  // namespace tenon::core::onnx
