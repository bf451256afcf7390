// Symbolic sizes: their algebra, and that guards catch whatever a trace took for granted.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "core/tensor/symbols.hpp"

namespace tenon::core {
namespace {

class Sizes : public testing::Test {
 protected:
  bool passes(int64_t a, int64_t b) const { return table_.evaluate(std::array{a, b}).has_value(); }

  SymbolTable table_;
  Size a_ = table_.add_symbol(6, /*grows=*/true);
  Size b_ = table_.add_symbol(7, /*grows=*/false);
};

TEST_F(Sizes, EqualPolynomialsNeedNoGuard) {
  EXPECT_TRUE((a_ + 1) * b_ == b_ + b_ * a_);
  EXPECT_FALSE(((a_ + 3) * 8 - 8 * a_).is_symbolic());
  EXPECT_FALSE((a_ + b_ - a_).grows());
  EXPECT_TRUE((a_ / 2).grows());
  EXPECT_TRUE(passes(0, -5));
}

TEST_F(Sizes, AnExactQuotientOnlyRulesOutAZeroDivisor) {
  const Size quotient = (a_ + 1) * b_ * 384 / (b_ * 32 + a_ * b_ * 32);
  EXPECT_FALSE(quotient.is_symbolic());
  EXPECT_EQ(quotient.hint(), 12);
  EXPECT_TRUE(passes(1000, 2));
  EXPECT_FALSE(passes(5, 0));
}

TEST_F(Sizes, AnEqualityReplacesTheLaterSymbol) {
  const Size area = b_ * 4;
  ASSERT_TRUE(b_ == a_ + 1);
  EXPECT_TRUE(area.grows());
  EXPECT_TRUE(passes(9, 10));
  EXPECT_FALSE(passes(9, 9));
  EXPECT_EQ((2 * a_).fixed(), 12);
  EXPECT_FALSE(area.is_symbolic());
  EXPECT_FALSE(passes(9, 10));
}

TEST_F(Sizes, AnOverflowFailsLikeAGuard) {
  EXPECT_EQ((a_ * b_).hint(), 42);
  EXPECT_FALSE(passes(int64_t{1} << 40, int64_t{1} << 40));
}

// Seeded code that branches on its numbers, for sizes and for plain integers alike.
template <class Number>
std::vector<Number> random_calculation(unsigned seed, std::vector<Number> numbers) {
  std::mt19937 random(seed);
  numbers.insert(numbers.end(), {1, 2, 3, -4});
  for (int step = 0; step < 12; ++step) {
    const Number a = numbers[random() % numbers.size()];
    const Number b = numbers[random() % numbers.size()];
    switch (random() % 8) {
      case 0: numbers.push_back(a + b); break;
      case 1: numbers.push_back(a - b); break;
      case 2: numbers.push_back(a * numbers[random() % 6]); break;
      case 3: numbers.push_back(b == 0 ? a : a / b); break;
      case 4: numbers.push_back(b == 0 ? a : a % b); break;
      case 5: numbers.push_back(a == b ? a + 1 : b); break;
      case 6: numbers.push_back(a * numbers[0] + b); break;
      default: numbers.push_back(std::max(a, b));
    }
  }
  return numbers;
}

TEST(RandomSizes, AreRightWhereverTheirGuardsHold) {
  int passed = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    SymbolTable table;
    const int64_t first = 2 + seed % 5;
    const int64_t second = 2 + seed / 5 % 5;
    const auto sizes = random_calculation<Size>(
        seed, {table.add_symbol(first, false), table.add_symbol(second, false)});
    std::vector<Size> simplified;  // This may add terms, so it comes before any evaluation.
    std::ranges::transform(sizes, std::back_inserter(simplified), &Size::simplified);
    ASSERT_TRUE(table.evaluate(std::array{first, second})) << seed;
    for (int64_t choice = 0; choice < 100; ++choice) {
      const std::vector<int64_t> symbols{choice / 10 - 1, choice % 10 - 1};
      const auto values = table.evaluate(symbols);
      if (!values) continue;
      ++passed;
      const std::vector<int64_t> wanted = random_calculation(seed, symbols);
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        ASSERT_EQ((*values)(sizes[i]), wanted[i]) << seed;
        ASSERT_EQ((*values)(simplified[i]), wanted[i]) << seed;
      }
    }
  }
  EXPECT_GT(passed, 50'000);
}

}  // namespace
}  // namespace tenon::core
