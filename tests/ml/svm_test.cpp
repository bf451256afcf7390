// Support vector machines.
#include "tests/ml/examples.hpp"

namespace tenon::test {
namespace {

class Svms : public MlTest {};
TENON_TEST_ON_DEVICES(Svms);

// Sweeps until Wu, Lin and Weng's optimality conditions hold to within LIBSVM's tolerance.
Reals coupled(const std::vector<Reals>& beats) {
  const std::size_t classes = beats.size();
  Reals p(classes, 1.0 / classes);
  const auto gradient = [&](std::size_t i) {
    double total = 0;
    for (std::size_t j = 0; j < classes; ++j) {
      total += beats[j][i] * (beats[j][i] * p[i] - beats[i][j] * p[j]);
    }
    return total;
  };
  const auto residual = [&](std::size_t i) {
    double objective = 0;
    for (std::size_t j = 0; j < classes; ++j) {
      objective += p[j] * gradient(j);
    }
    return objective - gradient(i);
  };
  while (true) {
    double worst = 0;
    for (std::size_t i = 0; i < classes; ++i) {
      worst = std::max(worst, std::abs(residual(i)));
    }
    if (worst < 0.005 / classes) return p;
    for (std::size_t i = 0; i < classes; ++i) {
      double curvature = 0;
      for (const Reals& row : beats) {
        curvature += row[i] * row[i];
      }
      const double change = residual(i) / curvature;
      p[i] += change;
      for (double& share : p) {
        share /= 1 + change;
      }
    }
  }
}

TEST_P(Svms, ScoreEachPairAndCountVotes) {
  const Tensor x = one_feature({1, -1, 0.25, -0.25});
  EXPECT_TRUE(has_rows(scores(svm_of_three_classes(), x), 3,
                       {1.5, 1, -1, -0.5, -3, 1, 0.75, -0.5, -0.25, 0.25, -1.5, 0.25}));
  // The last row has a vote for each class.
  EXPECT_TRUE(holds(labels(svm_of_three_classes(), x), {30, 10, 20, 30}));
}

TEST_P(Svms, OfTwoClassesVoteForTheFirstOnAPositiveScore) {
  const Spec spec = svm_of_three_classes()
                        .integers("classlabels_ints", {7, -3})
                        .integers("vectors_per_class", {2, 0})
                        .reals("support_vectors", {1, 2})
                        .reals("coefficients", {3, -1})
                        .reals("rho", {-1});
  const Tensor x = one_feature({3, 1, 0});
  EXPECT_TRUE(has_rows(scores(spec, x), 2, {-2, 2, 0, 0, 1, -1}));
  EXPECT_TRUE(holds(labels(spec, x), {7, -3, -3}));
}

TEST_P(Svms, CoupleProbabilitiesButLabelByVotes) {
  const Reals slopes{-1.5, -0.5, -2};
  const Reals offsets{4, 3, -0.25};
  const Spec spec = svm_of_three_classes().reals("prob_a", slopes).reals("prob_b", offsets);
  const Reals x{1, -1, 0.25, 3, 40};
  Reals wanted;
  for (const double value : x) {
    const Reals pairs{value + 0.5, 2 * value - 1, -value};
    Reals p;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      p.push_back(std::clamp(logistic(-slopes[i] * pairs[i] - offsets[i]), 1e-7, 1 - 1e-7));
    }
    const Reals row = coupled({{0, p[0], p[1]}, {1 - p[0], 0, p[2]}, {1 - p[1], 1 - p[2], 0}});
    wanted.insert(wanted.end(), row.begin(), row.end());
  }
  EXPECT_TRUE(has_rows(scores(spec, one_feature(x)), 3, wanted));
  EXPECT_LT(wanted[0], wanted[2]);
  EXPECT_TRUE(holds(labels(spec, one_feature(x)), {30, 10, 20, 30, 30}));
}

TEST_P(Svms, ApplyEachKernelToManyVectors) {
  constexpr int kVectors = 1100;
  constexpr double kGamma = 0.25;
  constexpr double kOffset = -0.5;
  const std::map<std::string, std::function<double(double, double)>> kernels{
      {"LINEAR", [](double dot, double) { return dot; }},
      {"POLY", [=](double dot, double) { return std::pow(kGamma * dot + kOffset, 3); }},
      {"SIGMOID", [=](double dot, double) { return std::tanh(kGamma * dot + kOffset); }},
      {"RBF", [=](double, double distance) { return std::exp(-kGamma * distance); }},
  };
  const Reals vectors = input({kVectors, 2}).to_vector<double>();
  const Reals coefficients = input({kVectors}).to_vector<double>();
  const Reals x = input({4, 2}).to_vector<double>();
  const Spec spec = Spec("SVMRegressor")
                        .integer("n_supports", kVectors)
                        .reals("support_vectors", vectors)
                        .reals("coefficients", coefficients)
                        .reals("kernel_params", {kGamma, kOffset, 3})
                        .reals("rho", {2});
  for (const auto& [name, kernel] : kernels) {
    Reals wanted(x.size() / 2, 2);
    for (std::size_t row = 0; row < wanted.size(); ++row) {
      for (std::size_t i = 0; i < kVectors; ++i) {
        const double* a = &x[2 * row];
        const double* b = &vectors[2 * i];
        const double distance = std::pow(a[0] - b[0], 2) + std::pow(a[1] - b[1], 2);
        wanted[row] += coefficients[i] * kernel(a[0] * b[0] + a[1] * b[1], distance);
      }
    }
    EXPECT_TRUE(has_rows(scores(spec.text("kernel_type", name.c_str()), matrix(2, x)), 1, wanted))
        << name;
  }
}

TEST_P(Svms, KeepSmallDistancesBetweenLargeFeatures) {
  const Spec spec = Spec("SVMRegressor")
                        .text("kernel_type", "RBF")
                        .integer("n_supports", 1)
                        .reals("support_vectors", {10001})
                        .reals("coefficients", {1})
                        .reals("kernel_params", {1, 0, 0})
                        .reals("rho", {0});
  EXPECT_TRUE(has_rows(scores(spec, one_feature({10001.5})), 1, {std::exp(-0.25)}));
}

TEST_P(Svms, WithoutSupportVectorsAreLinear) {
  const Spec regressor = Spec("SVMRegressor").reals("coefficients", {1, 2}).reals("rho", {-3});
  const Tensor x = matrix(2, {1, 1, 4, 0, -1, 0});
  EXPECT_TRUE(has_rows(scores(regressor, x), 1, {0, 1, -4}));
  EXPECT_TRUE(has_rows(scores(regressor.integer("one_class", 1), x), 1, {-1, 1, -1}));

  const Spec classifier = svm_of_three_classes().without("vectors_per_class").reals("rho", {1});
  EXPECT_TRUE(has_rows(scores(classifier, x), 3, {2, 3, 0, 13, -19, 17, -2, 6, -3}));
  EXPECT_TRUE(holds(labels(classifier, x), {10, 20, 10}));
}

TEST_P(Svms, RefuseSizesThatDisagree) {
  const Spec sound = svm_of_three_classes();
  EXPECT_TRUE(is_malformed(sound.integers("vectors_per_class", {1, 2}), "'vectors_per_class'"));
  EXPECT_TRUE(is_malformed(sound.integers("vectors_per_class", {2, -1, 2}), "-1 support"));
  EXPECT_TRUE(is_malformed(sound.integers("vectors_per_class", {2, 1, 1}), "'support_vectors'"));
  EXPECT_TRUE(is_malformed(sound.reals("coefficients", {1, 2}), "'coefficients'"));
  EXPECT_TRUE(is_malformed(sound.reals("rho", {1}), "'rho'"));
  EXPECT_TRUE(is_malformed(sound.reals("prob_a", {1, 1, 1}), "'prob_b'"));
  EXPECT_TRUE(is_malformed(sound.reals("prob_a", {1}).reals("prob_b", {1}), "'prob_a'"));
  EXPECT_TRUE(is_malformed(sound.reals("kernel_params", {1}), "'kernel_params'"));
  EXPECT_TRUE(is_unsupported(sound.text("kernel_type", "PRECOMPUTED"), "'PRECOMPUTED'"));
  EXPECT_TRUE(refuses(sound, zeros({1, 2}), "1 features"));
}

}  // namespace
}  // namespace tenon::test
