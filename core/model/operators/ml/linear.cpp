// Linear models.
#include "core/model/operators/ml/scores.hpp"
#include "core/ops/matmul.hpp"

namespace tenon::core::onnx {
namespace {

class LinearModel {
 public:
  LinearModel(const MlAttributes& attributes, int64_t score_count)
      : weights_(in_rows("coefficients", attributes.elements({"coefficients"}), score_count)) {
    const Tensor intercepts = attributes.elements({"intercepts"});
    if (length_of(intercepts) == 0) return;
    check_entry_count("intercepts", length_of(intercepts), score_count);
    intercepts_ = intercepts;
  }

  Tensor scores(const Call& call) const {
    const Tensor x = as_floats(feature_rows(call));
    return linear(x, placed_like(weights_, x), placed_like(intercepts_, x));
  }

 private:
  Tensor weights_;
  Tensor intercepts_;
};

Implementation prepare_linear_classifier(const MlAttributes& attributes) {
  const Classes classes(attributes);
  const PostTransform transform = post_transform_of(attributes);
  const bool has_one_row = classes.count() == 2 && attributes.reals("intercepts").size() == 1;
  const LinearModel model(attributes, has_one_row ? 1 : classes.count());
  return [=](const Call& call) {
    const Tensor scores = model.scores(call);
    if (!has_one_row) return classes.choose_best(scores, transformed(scores, transform));
    return classes.choose_above(0, scores,
                                both_classes(scores, BinaryScore::probability, transform));
  };
}

Implementation prepare_linear_regressor(const MlAttributes& attributes) {
  const LinearModel model(attributes, attributes.integer("targets", 1));
  const PostTransform transform = post_transform_of(attributes);
  return [=](const Call& call) -> Results {
    return to(transformed(model.scores(call), transform), TENON_FLOAT32);
  };
}

}  // namespace

MlOperators linear_operators() {
  return {
      // multi_class says how the model was trained, and post_transform how it is evaluated.
      {"ai.onnx.ml.LinearClassifier",
       prepare_linear_classifier,
       {"classlabels_ints", "classlabels_strings", "coefficients", "intercepts", "multi_class",
        "post_transform"},
       {known_post_transform()}},
      {"ai.onnx.ml.LinearRegressor",
       prepare_linear_regressor,
       {"coefficients", "intercepts", "post_transform", "targets"},
       {known_post_transform()}},
  };
}

}  // namespace tenon::core::onnx
