// The vector forms of the elementary functions, against the C library's long double ones.
#include <gtest/gtest.h>
#include <tenon/tenon.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

namespace tenon::test {
namespace {

// Special values, the neighbours of each threshold, every magnitude, and many ordinary numbers.
template <class T>
std::vector<T> telling_arguments() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> sizes{0, Limits::infinity(), Limits::quiet_NaN(), Limits::denorm_min()};
  for (const T edge : {T{1}, T{0x1p20}, Limits::min(), Limits::max(), std::log(Limits::max()),
                       std::log(Limits::min()), std::log(Limits::denorm_min())}) {
    sizes.insert(sizes.end(), {std::nextafter(edge, T{0}), edge, std::nextafter(edge, 2 * edge)});
  }
  std::mt19937_64 engine;
  std::uniform_real_distribution<double> unit;
  for (int i = 0; i < 4000; ++i) {
    sizes.push_back(std::exp2((unit(engine) * 2.1 - 1.1) * Limits::max_exponent));
    sizes.push_back(std::exp2(unit(engine) * 30 - 8));
    sizes.push_back(unit(engine) * 3);
    sizes.push_back(std::floor(unit(engine) * 1e6) * std::numbers::pi / 2);
  }
  std::vector<T> arguments{1};  // An odd count leaves a partial vector at the end.
  for (const T size : sizes) {
    arguments.insert(arguments.end(), {size, -size});
  }
  return arguments;
}

// In units of the last place. A NaN, an infinity or an exact zero must match, sign and all.
template <class T>
double error_of(T actual, long double exact) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(exact)) return std::isnan(actual) ? 0 : INFINITY;
  if (exact == 0 || std::isinf(rounded) || !std::isfinite(actual)) {
    return actual == rounded && std::signbit(actual) == std::signbit(rounded) ? 0 : INFINITY;
  }
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::fabs(actual - exact) /
                             std::ldexp(1.0L, exponent + 1 - Limits::digits));
}

template <class T, class Op, class Reference>
testing::AssertionResult is_within(double units, Op op, Reference reference) {
  const std::vector<T> x = telling_arguments<T>();
  const std::vector<T> y = op(tensor(x)).template to_vector<T>();
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (const double error = error_of(y[i], reference(x[i])); error > units) {
      return testing::AssertionFailure() << x[i] << " gives " << y[i] << ", off by " << error;
    }
  }
  return testing::AssertionSuccess();
}

using Op = Tensor (*)(const Tensor&);

long double exact_softplus(long double x) {
  return std::max(x, 0.0L) + std::log1p(std::exp(-std::fabs(x)));
}

TEST(Functions, OfFloat64) {
  EXPECT_TRUE((is_within<double, Op>(1.25, exp, expl)));
  EXPECT_TRUE((is_within<double, Op>(1.25, log, logl)));
  EXPECT_TRUE((is_within<double, Op>(2, expm1, expm1l)));
  EXPECT_TRUE((is_within<double, Op>(2, log1p, log1pl)));
  EXPECT_TRUE((is_within<double, Op>(3, tanh, tanhl)));
  EXPECT_TRUE((is_within<double, Op>(3, softplus, exact_softplus)));
  EXPECT_TRUE(
      (is_within<double, Op>(3, sigmoid, [](long double x) { return 1 / (1 + expl(-x)); })));
}

TEST(Functions, OfFloat32) {
  EXPECT_TRUE((is_within<float, Op>(2, sin, sinl)));
  EXPECT_TRUE((is_within<float, Op>(2, cos, cosl)));
  EXPECT_TRUE((is_within<float, Op>(1, expm1, expm1l)));
  EXPECT_TRUE((is_within<float, Op>(2, log1p, log1pl)));
  EXPECT_TRUE((is_within<float, Op>(3, softplus, exact_softplus)));
}

TEST(Functions, PowersOfFloat32WithOneExponent) {
  for (const float exponent : {0.0F, 1.0F, -1.0F, 4.0F, 7.0F, -2.0F, -5.0F, 1024.0F, 1025.0F, 0.75F,
                               -0.75F, 1.0F / 3, 2.2F, 30.5F, INFINITY, NAN}) {
    EXPECT_TRUE(is_within<float>(
        1, [&](const Tensor& x) { return pow(x, exponent); },
        [&](long double x) { return powl(x, exponent); }))
        << "to the power " << exponent;
  }
}

}  // namespace
}  // namespace tenon::test
