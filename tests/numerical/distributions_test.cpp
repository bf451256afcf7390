// Seeded draws against their distribution functions, by the Kolmogorov-Smirnov distance.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/autodiff/fixture.hpp"

namespace tenon::test {
namespace {

constexpr std::int64_t kDraws = 20000;

// The regularised incomplete gamma function, by its series.
Number gamma_cdf(Number a, Number x) {
  Number sum = 0;
  for (Number term = 1, k = 1; term > 1e-20 * sum; ++k) {
    sum += term;
    term *= x / (a + k);
  }
  return sum * std::exp(a * std::log(x) - x - std::lgamma(a + 1));
}

// `cdf` is the chance of at most x. Right draws would fail one time in a thousand.
testing::AssertionResult is_distributed(const Tensor& draws,
                                        const std::function<Number(Number)>& cdf) {
  const std::vector<double> sorted = draws.flatten().sort().values.to_vector<double>();
  const auto count = static_cast<Number>(sorted.size());
  Number distance = 0;
  for (std::size_t i = 0; i < sorted.size(); i += 10) {
    const auto at_most = std::ranges::upper_bound(sorted, sorted[i]) - sorted.begin();
    const Number gap = std::abs(at_most / count - cdf(sorted[i]));
    if (!(gap <= distance)) distance = gap;
  }
  if (distance * std::sqrt(count) < 1.95) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the distance is " << distance;
}

class Distributions : public GradientTest {
 protected:
  void SetUp() override { manual_seed(1); }

  static Tensor many(double value, DType dtype = DType::float64) {
    return full({}, value, {dtype, device()}).expand({kDraws});
  }

  static testing::AssertionResult reports(const std::function<void()>& call,
                                          const std::string& message) {
    return fails([&] { call(), device().synchronize(); }, ErrorCode::invalid_argument, {message});
  }
};
TENON_TEST_ON_DEVICES(Distributions);

TEST_P(Distributions, Gamma) {
  for (const double a : {0.02, 0.5, 1.0, 4.5, 300.0}) {
    EXPECT_TRUE(is_distributed(gamma(many(a)), [&](Number x) { return gamma_cdf(a, x); })) << a;
  }
  const Tensor narrow = gamma(many(1e-3, DType::float32));
  EXPECT_EQ(narrow.dtype(), DType::float32);
  EXPECT_GT(narrow.min().item<double>(), 0);
}

TEST_P(Distributions, Beta) {
  const auto arcsine = [](Number x) { return 2 * std::asin(std::sqrt(x)) / std::numbers::pi; };
  EXPECT_TRUE(is_distributed(beta(many(0.5), reals({0.5})), arcsine));
  EXPECT_TRUE(is_distributed(beta(reals({3}), many(1)), [](Number x) { return x * x * x; }));
  // Both gamma draws would underflow.
  const Tensor extreme = beta(many(1e-5, DType::float32), floats({3e-5}));
  EXPECT_TRUE(((extreme > 0) & (extreme < 1)).all().item<bool>());
  EXPECT_NEAR(extreme.mean().item<double>(), 0.25, 0.01);
}

TEST_P(Distributions, Exponential) {
  EXPECT_TRUE(is_distributed(exponential(many(2.5, DType::float32)),
                             [](Number x) { return -std::expm1(-2.5 * x); }));
}

TEST_P(Distributions, Poisson) {
  for (const double rate : {0.3, 9.9, 10.0, 75.0, 10000.0}) {
    const Tensor draws = poisson(many(rate));
    EXPECT_TRUE(equal(draws, draws.floor()));
    EXPECT_TRUE(is_distributed(draws, [&](Number k) { return 1 - gamma_cdf(k + 1, rate); }))
        << rate;
  }
  const auto normal = [](Number z) { return std::erfc(-z / std::numbers::sqrt2) / 2; };
  EXPECT_TRUE(is_distributed((poisson(many(1e14)) - 1e14) / 1e7, normal));
  EXPECT_TRUE(holds(poisson(floats({0, 0})), {0, 0}));
}

TEST_P(Distributions, Categorical) {
  const Tensor weights = reals({0, 1, 0, 6, 3, 0});
  const auto cdf = [](Number k) {
    return std::vector{0.0, 0.1, 0.1, 0.7, 1.0, 1.0}.at(static_cast<std::size_t>(k));
  };
  const Tensor rows = weights.expand({kDraws, 6});
  const Tensor distinct = multinomial(rows, 3);
  for (const Tensor& draws : {multinomial(weights * 2e307, kDraws, /*replacement=*/true),
                              categorical(rows.log() + 1000), distinct.select(1, 0)}) {
    EXPECT_EQ(draws.shape(), Shape{kDraws});
    EXPECT_TRUE(is_distributed(draws, cdf));
    EXPECT_TRUE((weights.index({draws}) > 0).all().item<bool>());
  }
  EXPECT_TRUE(equal(distinct.sort().values, indices({1, 3, 4}).expand({kDraws, 3})));
  EXPECT_EQ(multinomial(weights, 0, true).shape(), Shape{0});
  EXPECT_EQ(multinomial(weights.expand({0, 2, 6}), 2).shape(), Shape({0, 2, 2}));
}

TEST_P(Distributions, BetaOfSubnormalConcentrationsIsACoinToss) {
  const Tensor tiny = reals({1e-320}).expand({1000});
  const Tensor draws = beta(tiny, tiny, Generator(1, device()));
  EXPECT_TRUE(((draws < 1e-300) | (draws > 1 - 1e-15)).all().item<bool>());
  EXPECT_NEAR(draws.mean().item<double>(), 0.5, 0.07);
}

TEST_P(Distributions, BernoulliAndPermutations) {
  EXPECT_TRUE(is_distributed(bernoulli(many(0.3)), [](Number x) { return x < 1 ? 0.7 : 1; }));
  const Tensor order = randperm(100, device());
  EXPECT_TRUE(equal(order.sort().values, arange(100, device())));
  EXPECT_FALSE(equal(order, randperm(100, {}, Generator(5, device()))));
}

TEST_P(Distributions, ReplaysDrawWhatEagerCallsWould) {
  const Tensor parameter = reals({0.5, 3, 40}).freeze();
  const Generator generator(7, device());
  const auto draw = [&] {
    return cat({gamma(parameter, generator), beta(parameter, parameter, generator),
                exponential(parameter, generator), poisson(parameter, generator),
                multinomial(parameter, 2, false, generator)});
  };
  const Tensor first = draw();
  const Tensor second = draw();
  EXPECT_FALSE(equal(first, second));
  generator.manual_seed(7);
  Tensor replayed;
  const Graph graph = capture(device(), [&] { replayed = draw(); });
  for (const Tensor& wanted : {first, second}) {
    graph.replay();
    EXPECT_TRUE(is_close(replayed, wanted, 1e-14));
  }
}

TEST_P(Distributions, ReportParametersOutOfRange) {
  const Tensor x = reals({1, 0, -1});
  EXPECT_TRUE(reports([&] { gamma(x); }, "gamma: the concentration at position 1 is not positive"));
  EXPECT_TRUE(reports([&] { beta(x[0], x[2]); }, "beta: the second concentration is not"));
  EXPECT_TRUE(reports([&] { exponential(x * kNan); }, "exponential: the rate at position 0"));
  EXPECT_TRUE(reports([&] { poisson(indices({1})); }, "poisson: needs a floating type"));
  EXPECT_TRUE(reports([&] { bernoulli(x); }, "the probability at position 2 is not between 0"));
  EXPECT_TRUE(reports([&] { bernoulli(x * 2); }, "the probability at position 0"));
  EXPECT_TRUE(reports([&] { multinomial(x, 1); }, "multinomial: the weight at position 2"));
  EXPECT_TRUE(reports([&] { multinomial(x * 0, 1, true); }, "the weights are all zero"));
  EXPECT_TRUE(reports([&] { multinomial(x.abs().view({1, 3}), 3); }, "row 0 have fewer than 3"));
  EXPECT_TRUE(reports([&] { multinomial(x.abs(), 4); }, "cannot draw 4 of 3 classes"));
  const Graph graph = capture(device(), [&] { poisson(x); });
  EXPECT_TRUE(reports([&] { graph.replay(); }, "poisson: the rate at position 2"));
}

// The draw for another concentration that has the same quantile, by bisection.
Number moved_gamma_draw(Number a, Number x, Number other) {
  const Number quantile = gamma_cdf(a, x);
  Number low = x / 2;
  Number high = x * 2;
  for (int step = 0; step < 64; ++step) {
    const Number middle = (low + high) / 2;
    (gamma_cdf(other, middle) < quantile ? low : high) = middle;
  }
  return low;
}

TEST_P(Distributions, AGammaDrawKeepsItsQuantileAsItsConcentrationChanges) {
  const Tensor a = tile(reals({0.1, 0.9, 2, 3.5, 20, 500}), 20);
  Tensor x;
  Tensor first;
  const auto draw = [&](const Tensor& at) { return x = gamma(at); };
  const Tensor second = slopes([&](const Tensor& at) { return first = slopes(draw, at); }, a);

  const Array found = to_array(stack({a, x, first, second}));
  for (std::int64_t i = 0; i < a.numel(); ++i) {
    const Number at = found.at({0, i});
    const Number draw = found.at({1, i});
    const Number step = 1e-5 * std::min(at, std::sqrt(at));
    const Number above = moved_gamma_draw(at, draw, at + step);
    const Number below = moved_gamma_draw(at, draw, at - step);
    const Number slope = (above - below) / (2 * step);
    const Number curvature = (above - 2 * draw + below) / (step * step);
    EXPECT_NEAR(found.at({2, i}) / slope, 1, 1e-7) << at << " gave " << draw;
    EXPECT_NEAR(found.at({3, i}), curvature, 1e-4 * (std::abs(curvature) + slope)) << at;
  }
}

TEST_P(Distributions, GammaSlopesHaveTheirLimits) {
  const Tensor a = reals({1e-300, 1e-8, 9e9, 2e10, 1e30, 1e300});
  const auto [x, slope] = vjp([](const Tensor& at) { return gamma(at); }, a, ones_like(a));
  EXPECT_TRUE(holds(slope.slice(0, 0, 2), {0, 0}));
  EXPECT_TRUE(is_close(slope.slice(0, 2), (0.5 + 0.5 * x / a).slice(0, 2), 1e-8));
}

TEST_P(Distributions, GradientsAreThoseOfTheMean) {
  const auto mean_slope = [](const std::function<Tensor(const Tensor&)>& draw, double at) {
    Tensor result;
    const Tensor parameter = many(at).narrow(0, 0, kDraws / 4);
    capture(device(), [&] { result = slopes(draw, parameter).mean(); }).replay();
    return result.item<double>();
  };
  // a / (a + 3) and 1 / rate. The bounds are about four standard errors.
  const Tensor three = reals({3});
  EXPECT_NEAR(mean_slope([&](const Tensor& a) { return beta(a, three); }, 2), 0.12, 0.002);
  EXPECT_NEAR(mean_slope([](const Tensor& rate) { return exponential(rate); }, 2), -0.25, 0.015);
  // Counts are step functions, as in PyTorch.
  EXPECT_EQ(mean_slope([](const Tensor& rate) { return poisson(rate); }, 2), 0);
}

}  // namespace
}  // namespace tenon::test
