#include "core/model/operators/ml/scores.hpp"

#include <cmath>
#include <numbers>

#include "core/ops/normalize.hpp"
#include "core/runtime/registry.hpp"

namespace tenon::core::onnx {
namespace {

std::vector<std::string> post_transform_names() {
  return {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
}

// The softmax of the scores that are not zero. The tolerance is that of ONNX's reference code.
Tensor softmax_of_nonzero(const Tensor& scores) {
  const Tensor is_zero = apply(TENON_FN_LE, {apply(TENON_FN_ABS, {scores}), 1e-7});
  return where(is_zero, 0, softmax(where(is_zero, -kInfinity, scores), -1));
}

// The z that a standard normal variable exceeds with probability `tail`, to within 4.5e-4:
// Abramowitz and Stegun's formula 26.2.23.
Expression rough_quantile(Expression tail) {
  const Expression t = compute(TENON_OP_SQRT, -2 * compute(TENON_OP_LOG, tail));
  const Expression above = 2.515517 + t * (0.802853 + t * 0.010328);
  const Expression below = 1 + t * (1.432788 + t * (0.189269 + t * 0.001308));
  return choose(equal(tail, 0), t, t - above / below);
}

// A step of Newton's method, except where 1 - erf has too few digits left to gain from one.
Expression refined_quantile(Expression z, Expression tail) {
  const Expression exceeding = (1 - compute(TENON_OP_ERF, z / std::numbers::sqrt2)) / 2;
  const Expression density = compute(TENON_OP_EXP, z * z / -2) / std::sqrt(2 * std::numbers::pi);
  return choose(tail > 1e-12, z + (exceeding - tail) / density, z);
}

// The inverse of the standard normal distribution function.
Tensor probit(const Tensor& scores) {
  const Tensor p = to(scores, TENON_FLOAT64);
  const Tensor tail = map_floats(p, [](Expression x) { return min(x, 1 - x); });
  Tensor z = map_floats(tail, rough_quantile);
  for (int step = 0; step < 2; ++step) {
    z = map("probit", {z, tail}, z.dtype,
            [](Expressions in) { return refined_quantile(in[0], in[1]); });
  }
  return map("probit", {z, p}, scores.dtype,
             [](Expressions in) { return choose(in[1] < 0.5, -in[0], in[0]); });
}

}  // namespace

PostTransform post_transform_of(const MlAttributes& attributes) {
  return PostTransform{attributes.choice("post_transform", post_transform_names())};
}

Limit known_post_transform() {
  return one_of("post_transform", post_transform_names());
}

Tensor transformed(const Tensor& scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::softmax: return softmax(scores, -1);
    case PostTransform::logistic: return apply(TENON_FN_SIGMOID, {scores});
    case PostTransform::softmax_zero: return softmax_of_nonzero(scores);
    case PostTransform::probit: return probit(scores);
    default: return scores;
  }
}

Tensor both_classes(const Tensor& score, BinaryScore kind, PostTransform transform) {
  const bool is_margin = kind == BinaryScore::margin || transform == PostTransform::logistic;
  const bool is_softmax =
      transform == PostTransform::softmax || transform == PostTransform::softmax_zero;
  const Tensor pair =
      map("scores", {score, iota(2, score.device())}, score.dtype,
          [&](Expressions in) { return choose(in[1] > 0, in[0], is_margin ? -in[0] : 1 - in[0]); });
  return is_softmax ? pair : transformed(pair, transform);
}

Classes::Classes(const MlAttributes& attributes)
    : labels_(attributes.elements({"classlabels_ints", "classlabels_int64s"})) {
  const int64_t string_count = std::ssize(attributes.texts("classlabels_strings"));
  if (string_count > 0 && count() > 0) malformed("the labels are both integers and strings");
  if (string_count > 0) labels_ = frozen(iota(string_count, host_device()));
  if (count() == 0) malformed("there are no class labels");
  if (labels_.dtype != TENON_INT64) malformed("the labels must be integers, not ", labels_);
}

Results Classes::choose_best(const Tensor& merit, const Tensor& scores) const {
  return with_labels(reduce(TENON_REDUCE_ARGMAX, merit, {1}, false), scores);
}

Results Classes::choose_above(double threshold, const Tensor& merit, const Tensor& scores) const {
  const Tensor is_second = apply(TENON_FN_GT, {select(merit, 1, 0), threshold});
  return with_labels(to(is_second, TENON_INT64), scores);
}

Results Classes::with_labels(const Tensor& positions, const Tensor& scores) const {
  return {index_select(to(labels_, positions.device()), 0, positions), to(scores, TENON_FLOAT32)};
}

}  // namespace tenon::core::onnx
