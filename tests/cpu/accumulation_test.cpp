// Running totals of float64 have more digits and more range than it does, on every architecture.
#include <gtest/gtest.h>
#include <tenon/tenon.hpp>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <vector>

namespace tenon::test {
namespace {

Tensor doubles(const std::vector<double>& values) {
  return tensor(values);
}

TEST(Accumulation, KeepsTermsBelowTheLastPlace) {
  std::vector<double> terms(17, 0x1p-56);
  terms[0] = 1;
  EXPECT_EQ(doubles(terms).sum().item<double>(), 1 + 0x1p-52);
  EXPECT_EQ(cumsum(doubles(terms), 0).to_vector<double>().back(), 1 + 0x1p-52);
  EXPECT_EQ(doubles({1, 0x1p-60, -1, 0}).mean().item<double>(), 0x1p-62);
}

// (1 + e)^16 = 1 + 16 e + 120 e^2 + ..., and each step alone would round its part of the third
// away.
TEST(Accumulation, KeepsTheErrorsOfProducts) {
  const std::vector<double> factors(16, 1 + 0x1p-29);
  EXPECT_EQ(prod(doubles(factors)).item<double>(), 1 + 0x1p-25 + 120 * 0x1p-58);
}

TEST(Accumulation, SumsThroughAnOverflow) {
  constexpr double kHuge = 0x1p1023;
  const Tensor terms = doubles({kHuge, kHuge, kHuge, -kHuge, -kHuge, -kHuge, 3, 1});
  EXPECT_EQ(terms.sum().item<double>(), 4);
  EXPECT_EQ(terms.mean().item<double>(), 0.5);
  EXPECT_EQ(cumsum(terms, 0).to_vector<double>(),
            (std::vector<double>{kHuge, INFINITY, INFINITY, INFINITY, kHuge, 0, 3, 4}));
  EXPECT_EQ(doubles({DBL_MAX, DBL_MAX, DBL_MAX, DBL_MAX}).mean().item<double>(), DBL_MAX);
  EXPECT_EQ(doubles({-kHuge, -kHuge, 1}).sum().item<double>(), -INFINITY);
  EXPECT_EQ(doubles({kHuge, kHuge, -INFINITY}).sum().item<double>(), -INFINITY);
}

TEST(Accumulation, MultipliesThroughAnOverflowOrAnUnderflow) {
  const Tensor factors = doubles({0x1p1000, -0x3p1000, 0x1p-1000, 0x1p-1000});
  EXPECT_EQ(prod(factors).item<double>(), -3);
  EXPECT_EQ(cumprod(factors, 0).to_vector<double>(),
            (std::vector<double>{0x1p1000, -INFINITY, -0x3p1000, -3}));
  EXPECT_EQ(prod(doubles({0x1p-1000, 0x3p-1000, 0x1p1000, 0x1p1000})).item<double>(), 3);
  EXPECT_EQ(prod(doubles({0x1p1000, 0x1p1000, 0})).item<double>(), 0);
  EXPECT_EQ(prod(doubles({0x1p-1000, 0x1p-1000, INFINITY})).item<double>(), INFINITY);
  // A subnormal product on the way keeps its last digit.
  EXPECT_EQ(prod(doubles({0x1p-1000 + 0x1p-1052, 0x1p-60, 0x1p1000})).item<double>(),
            0x1p-60 + 0x1p-112);
}

// Each column rises to 2^1026, though no partial sum of 2,048 terms overflows, and comes back. One
// column is folded along, and eight across; both are long enough to be cut into pieces.
TEST(Accumulation, JoinsLongSumsThroughAnOverflow) {
  constexpr std::int64_t kRows = 1 << 17;
  constexpr double kTerm = 0x1p1010;
  for (const std::int64_t columns : {1, 8}) {
    std::vector<double> terms(kRows * columns, -kTerm);
    std::fill_n(terms.begin(), (kRows / 2 + 1) * columns, kTerm);
    const Tensor x = doubles(terms).view({kRows, columns});
    const std::vector<double> wanted(columns, 2 * kTerm);
    EXPECT_EQ(x.sum({0}).to_vector<double>(), wanted);
    EXPECT_EQ(cumsum(x, 0).slice(0, kRows - 1).to_vector<double>(), wanted);

    const Tensor negated = -x;
    Tensor fused;
    capture(x.device(), [&] { fused = (-negated).sum({0}); }).replay();
    EXPECT_EQ(fused.to_vector<double>(), wanted);
  }
}

TEST(Accumulation, PassesOnWhatIsNotFinite) {
  EXPECT_EQ(doubles({1, INFINITY, 0.1}).sum().item<double>(), INFINITY);
  EXPECT_EQ(doubles({1, -INFINITY, 0.1}).mean().item<double>(), -INFINITY);
  EXPECT_EQ(prod(doubles({0.1, INFINITY, -3})).item<double>(), -INFINITY);
  EXPECT_TRUE(std::isnan(doubles({INFINITY, 1, -INFINITY}).sum().item<double>()));
  EXPECT_TRUE(std::isnan(amax(doubles({1, NAN, 2})).item<double>()));
  EXPECT_TRUE(std::isnan(amin(doubles({1, NAN, 0})).item<double>()));
}

TEST(Accumulation, KeepsTheSignOfZero) {
  EXPECT_TRUE(std::signbit(prod(doubles({2, -0.0, 3})).item<double>()));
  EXPECT_TRUE(std::signbit(cumsum(doubles({-0.0, -0.0}), 0).to_vector<double>().back()));
}

}  // namespace
}  // namespace tenon::test
