// Special functions against the C library's, in long double, and their derivatives against
// formulas.
#include <cmath>
#include <numbers>

#include "tests/autodiff/fixture.hpp"

namespace tenon::test {
namespace {

Number plain_log_ndtr(Number x) {
  const Number tail = std::erfc(std::abs(x) / std::numbers::sqrt2_v<Number>) / 2;
  return x < 0 ? std::log(tail) : std::log1p(-tail);
}

// By bisection, on whichever of erf and erfc is the smaller.
Number plain_erfinv(Number y) {
  const Number size = std::abs(y);
  Number low = size / 2;
  Number high = 7 * size;
  for (int step = 0; step < 70; ++step) {
    const Number x = (low + high) / 2;
    const bool is_below = size < 0.5 ? std::erf(x) < size : std::erfc(x) > 1 - size;
    (is_below ? low : high) = x;
  }
  return std::copysign(low, y);
}

Number erf_slope(Number x) {
  return 2 * std::numbers::inv_sqrtpi_v<Number> * std::exp(-x * x);
}

// Each element is within this relative error, or underflows.
testing::AssertionResult follows(const Tensor& y, const Tensor& x, Number (*function)(Number),
                                 double error) {
  const Array arguments = to_array(x);
  Expected expected(x.dtype(), x.shape());
  for (std::int64_t i = 0; i < arguments.size(); ++i) {
    const Number value = function(arguments.values[i]);
    expected.set(i, value,
                 static_cast<double>(error * std::abs(value)) + smallest_normal(x.dtype()));
  }
  return matches(y, expected);
}

class Special : public GradientTest {
 protected:
  static Tensor grid(double low, double high, DType dtype) {
    return linspace(low, high, 2001, {dtype, device()});
  }

  // Across (-1, 1), and ever closer to 0 and to both ends.
  static Tensor open_interval(DType dtype) {
    const Tensor small = exp2(grid(std::log2(epsilon(dtype)) - 1, -1, dtype));
    return cat({grid(-0.999, 0.999, dtype), small, 1 - small, small - 1});
  }
};
TENON_TEST_ON_DEVICES(Special);

TEST_P(Special, KeepTheirDigitsInTheTails) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    SCOPED_TRACE(dtype);
    const double error = 8 * epsilon(dtype);
    const Tensor x = cat({grid(-6, 6, dtype), grid(-100, 39, dtype)});
    EXPECT_TRUE(follows(
        erfc(x), x, [](Number at) { return std::erfc(at); }, error));
    EXPECT_TRUE(follows(log_ndtr(x), x, plain_log_ndtr, error));
    const Tensor y = open_interval(dtype);
    EXPECT_TRUE(follows(erfinv(y), y, plain_erfinv, error));
  }
}

TEST_P(Special, HaveTheirLimits) {
  const Tensor x = reals({-kInfinity, kInfinity, kNan});
  EXPECT_TRUE(holds(erfc(x), {2, 0, kNan}));
  EXPECT_TRUE(holds(log_ndtr(x), {-kInfinity, 0, kNan}));
  EXPECT_TRUE(is_close(log_ndtr(reals({-1e100})), reals({-5e199}), 1e-15));
  EXPECT_TRUE(holds(erfinv(reals({-1, 0, 1, 1.5, kNan})), {-kInfinity, 0, kInfinity, kNan, kNan}));
  EXPECT_TRUE(holds(logit(reals({0, 0.5, 1, 2})), {-kInfinity, 0, kInfinity, kNan}));
  EXPECT_TRUE(holds(xlogy(0, reals({0, -1, kInfinity, 2, kNan})), {0, 0, 0, 0, kNan}));
  EXPECT_TRUE(is_close(xlogy(3, reals({0, -1, 2})), reals({-kInfinity, kNan, std::log(8)}), 1e-15));
}

TEST_P(Special, TakeOtherTypesAndReplay) {
  EXPECT_TRUE(is_close(erfc(indices({0, 2})), erfc(floats({0, 2}))));
  const Tensor halves = input({9}, DType::float16);
  EXPECT_TRUE(is_close(log_ndtr(halves), log_ndtr(halves.to(DType::float32)).to(DType::float16)));
  const Tensor x = real({3, 5}).t();
  const auto compute = [&] { return stack({erfc(4 * x), erfinv(x), log_ndtr(4 * x)}); };
  Tensor y;
  capture(device(), [&] { y = compute(); }).replay();
  EXPECT_TRUE(is_close(y, compute(), 1e-15));
}

TEST_P(Special, HaveAccurateSlopes) {
  const Tensor x = cat({grid(-25, 25, DType::float64), reals({0, 0.5})});
  EXPECT_TRUE(follows(
      slopes(&Tensor::erfc, x), x, [](Number at) { return -erf_slope(at); }, 1e-12));
  const auto hazard = [](Number at) {
    return std::exp(-at * at / 2 - plain_log_ndtr(at)) / std::sqrt(2 * std::numbers::pi_v<Number>);
  };
  EXPECT_TRUE(follows(slopes(&Tensor::log_ndtr, x), x, hazard, 1e-12));
  const Tensor y = open_interval(DType::float64);
  const auto inverse_slope = [](Number at) { return 1 / erf_slope(plain_erfinv(at)); };
  EXPECT_TRUE(follows(slopes(&Tensor::erfinv, y), y, inverse_slope, 1e-12));

  const Tensor far = reals({-1e100, 1e300, kInfinity});
  EXPECT_TRUE(is_close(slopes(&Tensor::log_ndtr, far), reals({1e100, 0, 0}), 1e-15));
  EXPECT_TRUE(holds(slopes(&Tensor::erfc, far), {0, 0, 0}));
  EXPECT_TRUE(holds(slopes([](const Tensor& at) { return xlogy(0, at); }, reals({0, 2})), {0, 0}));
}

TEST_P(Special, HaveDerivatives) {
  const Tensor at = real({12});
  EXPECT_DERIVATIVES(erfc(3 * x[0]), at);
  EXPECT_DERIVATIVES(log_ndtr(3 * x[0]), at);
  EXPECT_DERIVATIVES(erfinv(0.9 * x[0]), at);
  EXPECT_DERIVATIVES(xlogy(x[0], 2 + x[1]) + logit(0.5 + 0.4 * x[1]), at, real({12}));
}

}  // namespace
}  // namespace tenon::test
