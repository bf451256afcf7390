// Methods, and the ops that are short compositions of others, on small cases.
#include <cmath>
#include <limits>

#include "tests/autodiff/fixture.hpp"

namespace tenon::test {
namespace {

class Conveniences : public GradientTest {
 protected:
  static testing::AssertionResult refuses(const std::function<void()>& call, const char* phrase) {
    return fails(call, ErrorCode::invalid_argument, {phrase});
  }

  const Tensor x_ = tensor({{1.0, 5.0, 0.0}, {4.0, 2.0, 6.0}}, {DType::float64, device()});
};
TENON_TEST_ON_DEVICES(Conveniences);

template <class... Other>
struct Forms {
  const char* name;
  Tensor (Tensor::*method)(Other...) const;
  Tensor (*function)(std::conditional_t<sizeof...(Other) == 0, const Tensor&, Value>, Other...);
};
#define FORMS(name) \
  { #name, &Tensor::name, name }

TEST_P(Conveniences, ElementwiseMethodsAreTheirFunctions) {
  const Forms<> unary[] = {
      FORMS(neg),   FORMS(abs),      FORMS(sign),        FORMS(square), FORMS(reciprocal),
      FORMS(sqrt),  FORMS(rsqrt),    FORMS(exp),         FORMS(exp2),   FORMS(expm1),
      FORMS(log),   FORMS(log2),     FORMS(log10),       FORMS(log1p),  FORMS(sin),
      FORMS(cos),   FORMS(tan),      FORMS(asin),        FORMS(acos),   FORMS(atan),
      FORMS(sinh),  FORMS(cosh),     FORMS(tanh),        FORMS(asinh),  FORMS(acosh),
      FORMS(atanh), FORMS(erf),      FORMS(logit),       FORMS(lgamma), FORMS(digamma),
      FORMS(floor), FORMS(ceil),     FORMS(round),       FORMS(trunc),  FORMS(isnan),
      FORMS(isinf), FORMS(isfinite), FORMS(logical_not), FORMS(relu),   FORMS(sigmoid)};
  const Tensor x = reals({-1.7, -0.3, 0, 0.6, 2.5, kInfinity, kNan});
  for (const auto& [name, method, function] : unary)
    EXPECT_TRUE(is_close((x.*method)(), function(x))) << name;

  const Forms<Value> binary[] = {FORMS(add),
                                 FORMS(sub),
                                 FORMS(mul),
                                 FORMS(div),
                                 FORMS(trunc_divide),
                                 FORMS(floor_divide),
                                 FORMS(fmod),
                                 FORMS(remainder),
                                 FORMS(pow),
                                 FORMS(minimum),
                                 FORMS(maximum),
                                 FORMS(atan2),
                                 FORMS(logaddexp),
                                 FORMS(xlogy),
                                 FORMS(eq),
                                 FORMS(ne),
                                 FORMS(lt),
                                 FORMS(le),
                                 FORMS(gt),
                                 FORMS(ge),
                                 FORMS(logical_and),
                                 FORMS(logical_or),
                                 FORMS(logical_xor),
                                 FORMS(bitwise_and),
                                 FORMS(bitwise_or),
                                 FORMS(bitwise_xor),
                                 FORMS(bitwise_left_shift),
                                 FORMS(bitwise_right_shift)};
  const Tensor a = indices({-7, 0, 5, 3, 0, 6});
  const Tensor b = indices({2, 3, 5, 0, 0, 4});
  for (const auto& [name, method, function] : binary)
    EXPECT_TRUE(is_close((a.*method)(b), function(a, b))) << name;
  EXPECT_TRUE(
      holds(a.bitwise_not().clamp(-5, 0).clamp_min(-4).clamp_max(-2), {-2, -2, -4, -4, -2, -4}));
  EXPECT_TRUE(holds(x_[0].lerp(x_[1], 0.25), {1.75, 4.25, 1.5}));
}

TEST_P(Conveniences, Diagonals) {
  EXPECT_TRUE(holds(x_.diagonal(), {1, 2}));
  EXPECT_TRUE(holds(x_.diag(1), {5, 6}));
  EXPECT_TRUE(holds(x_.diagonal(1, 1, 0), {4}));
  EXPECT_TRUE(holds(x_.diagonal(INT64_MIN), {}));
  EXPECT_TRUE(holds(x_.trace(), {3}));
  EXPECT_TRUE(holds(reals({1, 2}).diag(-1), {0, 0, 0, 1, 0, 0, 0, 2, 0}));
  EXPECT_TRUE(is_close(x_.diag_embed().diagonal(0, -2, -1), x_));
  x_.diagonal().fill(9);
  EXPECT_TRUE(holds(x_, {9, 5, 0, 4, 9, 6}));
  EXPECT_TRUE(refuses([&] { x_.diagonal(0, 1, -1); }, "diagonal:"));
  EXPECT_TRUE(refuses([&] { x_[0].trace(); }, "is no matrix"));
}

TEST_P(Conveniences, Views) {
  EXPECT_EQ(real({2, 3, 4}).movedim(0, -1).shape(), Shape({3, 4, 2}));
  EXPECT_TRUE(holds(x_.unbind(1).at(2), {0, 6}));
  EXPECT_TRUE(holds(stack(meshgrid({reals({1, 2}), reals({3, 4, 5})})),
                    {1, 1, 1, 2, 2, 2, 3, 4, 5, 3, 4, 5}));
}

TEST_P(Conveniences, Statistics) {
  EXPECT_TRUE(holds(x_.median(), {2}));
  const auto [values, positions] = x_.median(1, /*keepdim=*/true);
  EXPECT_TRUE(holds(cat({values, positions}, 1), {1, 0, 4, 0}));
  EXPECT_TRUE(holds(x_.quantile(0.5), {3}));
  EXPECT_TRUE(holds(x_.quantile(0.75, 1), {3, 5}));
  EXPECT_TRUE(holds(x_.quantile(1, 0), {4, 5, 6}));
  const Tensor gap = reals({1, kNan, 2, 3});
  EXPECT_TRUE(holds(stack({gap.median(), gap.quantile(0)}), {kNan, kNan}));
  EXPECT_TRUE(holds(cov(x_), {7, -5, -5, 4}));
  EXPECT_TRUE(holds(cdist(x_, x_.slice(0, 1), 1), {12, 0}));
  EXPECT_TRUE(holds(x_.diff(), {4, -5, -2, 4}));
  EXPECT_TRUE(holds(x_.diff(2), {-9, 6}));
  EXPECT_TRUE(refuses([&] { x_.quantile(1.5); }, "between 0 and 1"));
  EXPECT_TRUE(refuses([&] { reals({}).median(); }, "median: has no value"));
  EXPECT_TRUE(refuses([&] { cdist(x_, x_.slice(1, 2)); }, "rows of one length"));
}

TEST_P(Conveniences, ValuesThatAreNotFinite) {
  const Tensor x = reals({kNan, kInfinity, -kInfinity, 2});
  EXPECT_TRUE(holds(nan_to_num(x, 1, 3, -3), {1, 3, -3, 2}));
  for (const DType dtype : float_types())
    EXPECT_TRUE(holds(x.to(dtype).nan_to_num(), {0, highest(dtype), lowest(dtype), 2}));
  EXPECT_TRUE(holds(isclose(x, reals({kNan, kInfinity, kInfinity, 2.00001})), {0, 1, 0, 1}));
  EXPECT_TRUE(holds(isclose(indices({INT64_MAX, 3}), indices({INT64_MAX - 1, 3}), 0, 0), {0, 1}));
}

TEST_P(Conveniences, Losses) {
  EXPECT_TRUE(holds(mse_loss(x_[0], x_[1]), {18}));
  EXPECT_TRUE(holds(mse_loss(x_[0], x_[1], Reduction::none), {9, 9, 36}));
  const Tensor logits = reals({0, -800, 800});
  EXPECT_TRUE(is_close(binary_cross_entropy_with_logits(logits, reals({1, 1, 1}), Reduction::sum),
                       reals({std::log(2) + 800})[0], 1e-15));

  EXPECT_TRUE(holds(nll_loss(x_, indices({1, 2})), {-5.5}));
  EXPECT_TRUE(holds(nll_loss(x_, indices({-100, 2})), {-6}));
  EXPECT_TRUE(holds(nll_loss(x_[0], indices({1})[0]), {-5}));
  const Tensor classes = indices({1, 0});
  const Tensor wanted = (x_.logsumexp(1) - reals({5, 4})).mean();
  EXPECT_TRUE(is_close(cross_entropy(x_, classes), wanted, 1e-14));
  EXPECT_TRUE(is_close(cross_entropy(x_, one_hot(classes, 3).to(DType::float64)), wanted, 1e-14));
  EXPECT_TRUE(refuses([&] { mse_loss(x_[0].unsqueeze(1), x_[1]); }, "must be [3, 1], not [3]"));
  EXPECT_TRUE(refuses([&] { cross_entropy(x_, indices({0})); }, "must be [2], not [1]"));
  // A negative class does not count from the end, as an index would.
  EXPECT_TRUE(fails(
      [&] {
        nll_loss(x_, indices({0, -1})).item<double>();
      },
      ErrorCode::out_of_range));
}

TEST_P(Conveniences, MeansOfManyFloat16TermsDoNotOverflow) {
  const Tensor pairs = reals({-2, 2}).to(DType::float16).expand({70000, 2});
  const Tensor loss = nll_loss(pairs, indices({0}).expand({70000}));
  EXPECT_EQ(loss.dtype(), DType::float16);
  EXPECT_TRUE(holds(loss, {2}));
  EXPECT_TRUE(holds(cov(pairs.flatten()), {4}));
}

TEST_P(Conveniences, DistancesHaveGradientsWhereCoordinatesAreEqual) {
  const Tensor points = reals({1, 2, 1, 6}).view({2, 2});
  for (const double p : {0.5, 1.0, 2.0, 3.0}) {
    const Tensor found = slopes([&](const Tensor& x) { return cdist(x, x, p); }, points);
    EXPECT_TRUE(is_close(found.flatten(), reals({0, -2, 0, 2}), 1e-14)) << p;
  }
}

TEST_P(Conveniences, DropoutKeepsTheMean) {
  const Tensor x = ones({10000}, device());
  const Tensor y = dropout(x, 0.75, true, Generator(1, device()));
  EXPECT_TRUE(((y == 0) | (y == 4)).all().item<bool>());
  EXPECT_NEAR(y.mean().item<double>(), 1, 0.07);
  EXPECT_TRUE(equal(dropout(x, 0.75, /*train=*/false), x));
  EXPECT_TRUE(holds(dropout(x, 1).sum(), {0}));
}

}  // namespace
}  // namespace tenon::test
