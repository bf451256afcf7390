// Linear models, and the transforms of scores that all the models share.
#include "tests/ml/examples.hpp"

namespace tenon::test {
namespace {

class LinearModels : public MlTest {
 protected:
  // The transform of a row of scores.
  static Tensor transformed(const char* transform, const Reals& row) {
    const Spec constant = Spec("LinearRegressor")
                              .integer("targets", static_cast<int>(row.size()))
                              .reals("coefficients", row)
                              .text("post_transform", transform);
    return scores(constant, one_feature({1}));
  }
};
TENON_TEST_ON_DEVICES(LinearModels);

TEST_P(LinearModels, GiveTheLabelOfTheFirstBestScore) {
  for (const DType dtype : {DType::float32, DType::float64, DType::int32, DType::int64}) {
    const Tensor x = matrix(2, {3, 1, 0, 2, -1, -1, 4, 4}, dtype);
    EXPECT_TRUE(
        has_rows(scores(linear_classifier(), x), 3, {3, 1, -3, 0, 2, -1, -1, -1, 3, 4, 4, -7}));
    EXPECT_TRUE(is_close(labels(linear_classifier(), x), int64s({30, 10, 20, 30})));
  }
  const Tensor x = matrix(2, {3, 1});
  EXPECT_TRUE(has_rows(scores(linear_classifier().integer("multi_class", 1), x), 3, {3, 1, -3}));
  EXPECT_TRUE(has_rows(scores(linear_classifier().without("intercepts"), x), 3, {3, 1, -4}));
}

TEST_P(LinearModels, WithOneRowForTwoClassesFlipAtZero) {
  const Spec spec = Spec("LinearClassifier")
                        .integers("classlabels_ints", {7, -3})
                        .reals("coefficients", {1})
                        .reals("intercepts", {0.25});
  const Tensor x = one_feature({-0.25, 0});
  EXPECT_TRUE(has_rows(scores(spec, x), 2, {1, 0, 0.75, 0.25}));
  EXPECT_TRUE(holds(labels(spec, x), {7, -3}));
  EXPECT_TRUE(has_rows(scores(spec.text("post_transform", "LOGISTIC"), x), 2,
                       {0.5, 0.5, logistic(-0.25), logistic(0.25)}));
}

TEST_P(LinearModels, RegressOnSeveralTargets) {
  const Spec spec = Spec("LinearRegressor")
                        .integer("targets", 2)
                        .reals("coefficients", {1, 2, 3, -1, 0, 1})
                        .reals("intercepts", {10, 20});
  EXPECT_TRUE(has_rows(scores(spec, matrix(3, {1, 1, 1, 0, 2, 5})), 2, {16, 20, 29, 25}));
  EXPECT_TRUE(has_rows(scores(spec, floats({1, 1, 1})), 2, {16, 20}));
}

TEST_P(LinearModels, TransformTheirScores) {
  const double e = std::exp(1);
  EXPECT_TRUE(has_rows(transformed("SOFTMAX", {0, 1, 1}), 3,
                       {1 / (1 + 2 * e), e / (1 + 2 * e), e / (1 + 2 * e)}));
  EXPECT_TRUE(has_rows(transformed("LOGISTIC", {0, 1, -3}), 3, {0.5, logistic(1), logistic(-3)}));
  EXPECT_TRUE(
      has_rows(transformed("SOFTMAX_ZERO", {0, -201, -200}), 3, {0, logistic(-1), logistic(1)}));
  EXPECT_TRUE(holds(transformed("SOFTMAX_ZERO", {0, 0}), {0, 0}));
}

TEST_P(LinearModels, InvertTheNormalDistributionForProbit) {
  const Reals shares{0x1p-36, 0x1p-20, 0.015625, 0.25, 0.5, 0.625, 1 - 0x1p-20};
  const Reals quantiles = transformed("PROBIT", shares).to_vector<double>();
  for (std::size_t i = 0; i < shares.size(); ++i) {
    // The slope of the distribution's logarithm magnifies the rounding of a quantile.
    const double tolerance = 1e-7 * (1 + quantiles[i] * quantiles[i]) * shares[i];
    EXPECT_NEAR(std::erfc(-quantiles[i] / std::sqrt(2)) / 2, shares[i], tolerance);
  }
  EXPECT_TRUE(holds(transformed("PROBIT", {0, 1, 2}), {-kInfinity, kInfinity, kNan}));
}

TEST_P(LinearModels, RefuseSizesThatDisagree) {
  EXPECT_TRUE(is_malformed(linear_classifier().reals("coefficients", {1, 2}), "'coefficients'"));
  EXPECT_TRUE(is_malformed(linear_classifier().reals("intercepts", {1, 2}), "'intercepts'"));
  EXPECT_TRUE(is_malformed(linear_classifier().texts("classlabels_strings", {"a"}), "both"));
  EXPECT_TRUE(is_malformed(Spec("LinearRegressor").reals("coefficients", {1}).integer("targets", 0),
                           "0 rows"));
  EXPECT_TRUE(refuses(linear_classifier(), zeros({1, 3}), "2 features"));
}

}  // namespace
}  // namespace tenon::test
