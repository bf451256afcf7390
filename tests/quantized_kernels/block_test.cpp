// Products with block-quantised weights.
#include <cmath>
#include <limits>

#include "tests/internal/quantized.hpp"
#include "tests/quantized_kernels/fixture.hpp"

namespace tenon::test {
namespace {

struct BlockCase {
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
  tenon_block_matmul_params params{4, 32};
  bool has_zeros = false;
  bool has_levels = false;
  bool has_bias = true;
  bool has_residual = true;
  bool is_constant = true;
  DType a = DType::float32;  // And of the bias, the residual and the result.
  DType scales = DType::float32;
  DType zeros = DType::float32;
  std::int64_t a_offset = 0;  // In elements, from an aligned address.

  std::int64_t blocks() const { return (depth + params.block_size - 1) / params.block_size; }
  std::int64_t bytes() const { return params.block_size * params.bits / 8; }
};

double rounding_of(DType dtype) {
  return dtype == DType::float32 ? 0x1p-20 : dtype == DType::float16 ? 0x1p-10 : 0x1p-7;
}

class BlockProducts : public QuantizedTest {
 protected:
  BlockValues make(const BlockCase& c) {
    const std::int64_t blocks = c.columns * c.blocks();
    const double codes = 1 << c.params.bits;
    const double scale = 8 / codes / std::sqrt(c.depth);
    BlockValues values{.a = reals(c.rows * c.depth, -1, 1, c.a),
                       .codes = whole(blocks * c.bytes(), 0, UINT8_MAX),
                       .scales = reals(blocks, -scale, scale, c.scales)};
    if (c.has_bias) values.bias = reals(c.columns, -1, 1, c.a);
    if (c.has_residual) values.residual = reals(c.rows * c.columns, -1, 1, c.a);
    if (c.has_zeros) values.zeros = reals(blocks, 0, codes - 1, c.zeros);
    if (c.has_levels) values.levels = reals(16, -8, 8);
    return values;
  }

  static Numbers run(const BlockCase& c, const BlockValues& values) {
    const auto weight = [&](const Numbers& numbers, const Shape& shape, DType dtype) {
      Tensor x = operand(numbers, shape, dtype);
      return c.is_constant && x.defined() ? x.freeze() : x;
    };
    Numbers a = values.a;
    a.insert(a.begin(), c.a_offset, 99);
    const internal::BlockOperands in{
        .a = operand(a, {std::ssize(a)}, c.a).slice(0, c.a_offset).view({c.rows, c.depth}),
        .codes = weight(values.codes, {c.columns, c.blocks(), c.bytes()}, DType::uint8),
        .bias = operand(values.bias, {c.columns}, c.a),
        .residual = operand(values.residual, {c.rows, c.columns}, c.a),
        .scales = weight(values.scales, {c.columns, c.blocks()}, c.scales),
        .zeros = weight(values.zeros, {c.columns, c.blocks()}, c.zeros),
        .levels = weight(values.levels, {16}, DType::float32)};
    const Tensor y = operand(Numbers(c.rows * c.columns), {c.rows, c.columns}, c.a);
    return replay([&] { internal::block_matmul(in, c.params, y); }, y);
  }

  // `may_round` is whether rounding `a` to int8 can change it.
  static testing::AssertionResult is_right(const BlockCase& c, const BlockValues& values,
                                           bool may_round) {
    const BlockReals wanted = block_products(values, c.depth, c.columns, c.params);
    Numbers low = wanted.values;
    Numbers high = wanted.values;
    for (std::size_t i = 0; i < low.size(); ++i) {
      const double slack = rounding_of(c.a) * wanted.sizes[i] + may_round * wanted.int8_errors[i];
      low[i] -= kSteepest * slack;
      high[i] += kSteepest * slack;
    }
    return lie_between(run(c, values), low, high);
  }

  // With float activations, with int8 ones, and with ones that int8 holds exactly.
  void check(BlockCase c) {
    SCOPED_TRACE(testing::Message()
                 << to_string(Shape{c.rows, c.depth, c.columns}) << ", " << c.params.bits
                 << " bits in blocks of " << c.params.block_size << ", zeros " << c.has_zeros);
    BlockValues values = make(c);
    EXPECT_TRUE(is_right(c, values, false));
    c.params.allows_int8 = 1;
    EXPECT_TRUE(is_right(c, values, true));
    // Any 16 neighbours, or the fewer that end a row, have 127 times the block's unit among them.
    values.a = whole(c.rows * c.depth, -127, 127);
    for (std::int64_t i = 0; i < c.rows * c.depth; ++i) {
      const std::int64_t k = i % c.depth;
      if (k % 16 == 0) values.a[i] = std::copysign(127, values.a[i]);
      values.a[i] /= 64 << (i / c.depth + k / c.params.block_size) % 3;
    }
    EXPECT_TRUE(is_right(c, values, false));
  }
};
TENON_TEST_ON_DEVICES(BlockProducts);

TEST_P(BlockProducts, ReachTheEdgesOfEveryTile) {
  for (const int bits : {4, 8}) {
    for (const std::int64_t rows : {1, 2, 3, 4, 5, 7, 8, 15, 48, 49, 300}) {
      check({rows, 64, 21, {bits, 32}});
    }
    for (const std::int64_t columns : {1, 7, 8, 9, 16, 17, 33, 48, 63, 64, 65, 150}) {
      check({1, 96, columns, {bits, 32}});
      check({7, 96, columns, {bits, 32}});
    }
  }
}

TEST_P(BlockProducts, TakeEveryBlockSizeAndShortLastBlocks) {
  for (const int bits : {4, 8}) {
    for (const int size : {16, 32, 48, 64, 128, 256}) {
      for (const std::int64_t depth : {3, size + 16, 2 * size - 1, 3 * size, 1001}) {
        check({1, depth, 19, {bits, size}, depth % 2 == 0});
        check({5, depth, 19, {bits, size}, depth % 2 != 0});
      }
    }
  }
}

TEST_P(BlockProducts, AreSharedAmongThreads) {
  check({1, 576, 1000});
  check({20, 1536, 200});
  check({310, 400, 100});
}

// A GPU takes larger tiles when it has many, and its pipelines wrap around in a long K.
TEST_P(BlockProducts, ReachTheEdgesOfLargeTiles) {
  for (const DType a : {DType::float32, DType::float16, DType::bfloat16}) {
    for (const int bits : {4, 8}) {
      const bool has_zeros = (bits == 4) == (a == DType::float16);
      check({.rows = 33,
             .depth = 150,
             .columns = 2130,
             .params = {bits, 48},
             .has_zeros = has_zeros,
             .a = a,
             .scales = a});
      check({.rows = 3,
             .depth = 4200,
             .columns = 37,
             .params = {bits, 64},
             .has_zeros = !has_zeros,
             .a = a,
             .scales = a});
    }
  }
  check({9, 1100, 4250});
}

// For these a GPU dequantises the weights first.
TEST_P(BlockProducts, TakeManyRowsOf16Bits) {
  for (const int bits : {4, 8}) {
    const BlockCase c{.rows = 260,
                      .depth = 1000,
                      .columns = 2001,
                      .params = {bits, 32},
                      .has_zeros = bits == 4,
                      .a = bits == 4 ? DType::float16 : DType::bfloat16,
                      .scales = DType::float16};
    EXPECT_TRUE(is_right(c, make(c), false)) << bits;
  }
}

// The weights are too large for a GPU to dequantise them all at once.
TEST_P(BlockProducts, TakeLevelsOfLargeWeights) {
  if (device().name().starts_with("standin")) GTEST_SKIP() << "it has too little memory";
  const BlockCase c{
      .rows = 2, .depth = 1024, .columns = 16500, .params = {4, 64}, .has_levels = true};
  EXPECT_TRUE(is_right(c, make(c), false));
}

TEST_P(BlockProducts, TakeActivationsAtAnyAddress) {
  for (const DType a : {DType::float32, DType::float16}) {
    check({.rows = 3, .depth = 96, .columns = 20, .a = a, .a_offset = 1});
  }
}

TEST_P(BlockProducts, TakeEveryOptionalOperand) {
  for (const std::int64_t rows : {1, 9}) {
    for (int choice = 0; choice < 8; ++choice) {
      check({.rows = rows,
             .depth = 800,
             .columns = 20,
             .has_zeros = choice % 3 == 1,
             .has_levels = choice % 3 == 2,
             .has_bias = (choice & 1) != 0,
             .has_residual = (choice & 2) != 0,
             .is_constant = (choice & 4) != 0});
    }
  }
}

TEST_P(BlockProducts, ApplyEveryActivation) {
  for (const tenon_epilogue& epilogue : kEveryActivation) {
    check({1, 64, 70, {4, 32, 0, epilogue}});
    check({7, 800, 70, {4, 32, 0, epilogue}});
  }
}

TEST_P(BlockProducts, TakeFloatsOf16Bits) {
  for (const std::int64_t rows : {1, 9}) {
    for (const DType a : {DType::float32, DType::float16, DType::bfloat16}) {
      for (const auto& [scales, zeros] : {std::pair{DType::float16, DType::float16},
                                          {DType::bfloat16, DType::float32},
                                          {DType::float32, DType::bfloat16}}) {
        check({.rows = rows,
               .depth = 800,
               .columns = 50,
               .has_zeros = true,
               .a = a,
               .scales = scales,
               .zeros = zeros});
      }
    }
  }
}

TEST_P(BlockProducts, HoldTheLargestSums) {
  for (const int bits : {4, 8}) {
    for (const double a : {127, -127}) {
      const BlockCase c{5, 512, 16, {bits, 256, 1}};
      const BlockValues values{.a = Numbers(c.rows * c.depth, a),
                               .codes = Numbers(c.columns * c.blocks() * c.bytes(), UINT8_MAX),
                               .scales = {1}};
      const Numbers wanted(c.rows * c.columns, c.depth * a * ((1 << (bits - 1)) - 1));
      EXPECT_EQ(run(c, values), wanted) << bits << " bits times " << a;
    }
  }
}

TEST_P(BlockProducts, KeepZerosAndNaNToTheirRows) {
  for (const int allows_int8 : {0, 1}) {
    const BlockCase c{3, 70, 9, {4, 32, allows_int8}};
    BlockValues values = make(c);
    std::fill_n(values.a.begin(), c.depth, 0);
    values.a[2 * c.depth - 1] = std::numeric_limits<double>::quiet_NaN();
    EXPECT_TRUE(is_right(c, values, allows_int8 != 0)) << allows_int8;
  }
}

}  // namespace
}  // namespace tenon::test
