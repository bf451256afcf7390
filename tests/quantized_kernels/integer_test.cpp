// Quantised matmuls and convolutions. Their sums must be exact.
#include <cmath>
#include <limits>
#include <numeric>

#include "tests/internal/quantized.hpp"
#include "tests/quantized_kernels/fixture.hpp"

namespace tenon::test {
namespace {

enum Optional : unsigned {
  kBias = 1,
  kResidual = 2,
  kBScale = 4,
  kBZero = 8,
  kOffset = 16,
  kAScale = 32,
  kAZero = 64,
  kYScale = 128,
  kYZero = 256,
  kEverything = 511,
};

struct Form {
  DType a = DType::uint8;  // Of its integers.
  DType b = DType::int8;
  DType y = DType::int32;
  bool has_float_a = false;
  unsigned operands = kEverything;  // Those that the types rule out are dropped.
  bool is_per_tensor = false;
  bool is_constant = true;
  double deviation = 0;  // Of the weights. With 0 they are uniform over their type.
  tenon_epilogue epilogue{};
};

constexpr Form kDynamic{.y = DType::float32,
                        .has_float_a = true,
                        .operands = kEverything & ~(kAScale | kAZero),
                        .deviation = 20};

Geometry matrices(std::int64_t rows, std::int64_t depth, std::int64_t columns) {
  return {depth, columns, {{rows}}};
}

std::int64_t lowest_of(DType dtype) {
  return dtype == DType::int8 ? INT8_MIN : 0;
}

// Moves the last dimension to the second place, or back.
Tensor channels_first(const Tensor& x) {
  Shape order(x.shape().size());
  std::iota(order.begin() + 1, order.end(), 0);
  order[1] = std::ssize(order) - 1;
  return x.permute(order);
}

Tensor channels_last(const Tensor& x) {
  Shape order(x.shape().size());
  std::iota(order.begin() + 1, order.end(), 2);
  order.back() = 1;
  return x.permute(order);
}

// With channels last. One dimension of space makes a matmul.
struct Shapes {
  explicit Shapes(const Geometry& geometry) : b{geometry.columns} {
    if (geometry.space.size() > 1) a = y = {geometry.batch};
    for (const Extent& extent : geometry.space) {
      a.push_back(extent.inputs);
      y.push_back(extent.outputs());
      if (geometry.space.size() > 1) b.push_back(extent.taps);
    }
    a.push_back(geometry.channels);
    b.push_back(geometry.channels / geometry.groups);
    y.push_back(geometry.columns);
  }

  Shape a, b, y;
};

tenon_window window_of(const Geometry& geometry) {
  tenon_window window{};
  for (std::size_t d = 0; d < geometry.space.size(); ++d) {
    const Extent& extent = geometry.space[d];
    window.size[d] = extent.taps;
    window.stride[d] = extent.stride;
    window.dilation[d] = extent.dilation;
    window.pad_before[d] = extent.pad_before;
    window.pad_after[d] = extent.pad_after;
  }
  return window;
}

class IntegerProducts : public QuantizedTest {
 protected:
  using Rearrange = std::function<void(internal::IntegerOperands& in, Tensor& y)>;

  Numbers integers(std::int64_t count, DType dtype) {
    return whole(count, lowest_of(dtype), lowest_of(dtype) + UINT8_MAX);
  }

  IntegerValues make(const Geometry& geometry, const Form& form) {
    const Shapes shapes(geometry);
    const std::int64_t per_column = form.is_per_tensor ? 1 : geometry.columns;
    const std::int64_t b_low = lowest_of(form.b);
    const double unit = 2e-3 / std::sqrt(count_of(shapes.b) / geometry.columns);
    const auto wants = [&](Optional operand) { return (form.operands & operand) != 0; };
    IntegerValues values;
    values.a =
        form.has_float_a ? reals(count_of(shapes.a), -3, 5) : integers(count_of(shapes.a), form.a);
    values.b = form.deviation == 0
                   ? integers(count_of(shapes.b), form.b)
                   : bell(count_of(shapes.b), b_low + 125, form.deviation, b_low, b_low + 255);
    if (wants(kBZero)) values.b_zero = whole(per_column, b_low + 120, b_low + 135);
    if (wants(kOffset)) values.offset = whole(geometry.columns, -5000, 5000);
    if (wants(kAZero)) values.a_zero = {lowest_of(form.a) + 101.0};
    if (wants(kAScale) && (form.has_float_a || form.y != DType::int32)) {
      values.a_scale = reals(1, 0.02, 0.03);
    }
    if (form.y == DType::int32) return values;
    if (wants(kBias)) values.bias = reals(geometry.columns, -1, 1);
    if (wants(kResidual)) values.residual = reals(count_of(shapes.y), -1, 1);
    if (wants(kBScale)) values.b_scale = reals(per_column, unit, 4 * unit);
    if (form.y == DType::float32) return values;
    if (wants(kYScale)) values.y_scale = reals(1, 0.01, 0.02);
    if (wants(kYZero)) values.y_zero = {lowest_of(form.y) + 77.0};
    return values;
  }

  static Numbers run(const Geometry& geometry, const Form& form, const IntegerValues& values,
                     const Rearrange& rearrange = {}) {
    const Shapes shapes(geometry);
    const bool is_matmul = geometry.space.size() == 1;
    const auto image = [&](const Numbers& numbers, const Shape& shape, DType dtype) {
      const Tensor x = operand(numbers, shape, dtype);
      return is_matmul || !x.defined() ? x : channels_first(x);
    };
    const auto weight = [&](const Tensor& x) {
      return form.is_constant && x.defined() ? x.freeze() : x;
    };
    const Shape columns{geometry.columns};
    const Tensor b = weight(operand(values.b, shapes.b, form.b));
    internal::IntegerOperands in{
        .a = image(values.a, shapes.a, form.has_float_a ? DType::float32 : form.a),
        .b = is_matmul ? b.transpose(0, 1) : channels_first(b),
        .bias = operand(values.bias, columns, DType::float32),
        .residual = image(values.residual, shapes.y, DType::float32),
        .b_scale = weight(operand(values.b_scale, columns, DType::float32)),
        .b_zero = operand(values.b_zero, columns, form.b),
        .offset = operand(values.offset, columns, DType::int32),
        .a_scale = operand(values.a_scale, {}, DType::float32),
        .a_zero = operand(values.a_zero, {}, form.a),
        .y_scale = operand(values.y_scale, {}, DType::float32),
        .y_zero = operand(values.y_zero, {}, form.y)};
    Tensor y = image(Numbers(count_of(shapes.y)), shapes.y, form.y);
    if (rearrange) rearrange(in, y);
    if (is_matmul) return replay([&] { internal::quantized_matmul(in, {form.epilogue}, y); }, y);
    const tenon_quantized_convolution_params params{window_of(geometry), geometry.groups,
                                                    form.epilogue};
    return replay([&] { internal::quantized_convolution(in, params, y); }, channels_last(y));
  }

  static testing::AssertionResult is_right(const Geometry& geometry, const Form& form,
                                           IntegerValues values, const Rearrange& rearrange = {}) {
    const Numbers actual = run(geometry, form, values, rearrange);
    if (form.has_float_a) quantize_activations(values, form.a == DType::int8);
    const Numbers sums = integer_sums(values, geometry);
    if (form.y == DType::int32) return lie_between(actual, sums, sums);

    constexpr double kRounding = 8 * std::numeric_limits<float>::epsilon();
    const Reals reals = rescaled(sums, values, geometry.columns, form.epilogue);
    const auto bound = [&](double side) {
      Numbers bounds = reals.values;
      for (std::size_t i = 0; i < bounds.size(); ++i) {
        bounds[i] += side * kRounding * reals.sizes[i];
        if (form.y == DType::float32) continue;
        bounds[i] = quantized(bounds[i], values.y_scale.empty() ? 1 : values.y_scale[0],
                              values.y_zero.empty() ? 0 : values.y_zero[0], form.y == DType::int8);
      }
      return bounds;
    };
    return lie_between(actual, bound(-1), bound(1));
  }

  void check(const Geometry& geometry, const Form& form, const Rearrange& rearrange = {}) {
    const Shapes shapes(geometry);
    EXPECT_TRUE(is_right(geometry, form, make(geometry, form), rearrange))
        << (form.has_float_a ? "float32 as " : "") << to_string(form.a) << to_string(shapes.a)
        << " by " << to_string(form.b) << to_string(shapes.b) << " to " << to_string(form.y)
        << to_string(shapes.y) << ", operands " << form.operands << ", activation "
        << form.epilogue.activation;
  }

  // In the forms that models have, and with sums alone.
  void check_convolution(const Geometry& geometry) {
    check(geometry, {});
    check(geometry, {.a = DType::int8, .b = DType::uint8, .is_constant = false, .deviation = 10});
    check(geometry, {.y = DType::uint8, .deviation = 25, .epilogue = {TENON_ACTIVATION_RELU}});
    check(geometry, kDynamic);
  }
};
TENON_TEST_ON_DEVICES(IntegerProducts);

TEST_P(IntegerProducts, ReachTheEdgesOfEveryTile) {
  for (const std::int64_t rows : {1, 2, 3, 4, 5, 6, 7, 13, 47, 48, 49, 97}) {
    for (const std::int64_t columns : {5, 32, 41, 64}) {
      check(matrices(rows, 36, columns), {.deviation = 35});
    }
  }
  for (const std::int64_t columns : {1, 7, 8, 9, 15, 16, 17, 33, 48, 63, 65, 130}) {
    check(matrices(7, 20, columns), {.y = DType::uint8});
    check(matrices(3, 20, columns), kDynamic);
  }
  for (const std::int64_t depth : {1, 2, 3, 4, 5, 31, 32, 33, 63, 65, 1023, 1024, 1025, 2100}) {
    check(matrices(7, depth, 19), {.b = DType::uint8, .deviation = 30});
    check(matrices(2, depth, 19), kDynamic);
  }
}

TEST_P(IntegerProducts, AreSharedAmongThreads) {
  for (const Geometry& geometry :
       {matrices(1, 384, 1100), matrices(130, 384, 200), matrices(1000, 72, 24)}) {
    check(geometry, kDynamic);
    check(geometry, {.a = DType::int8, .y = DType::int8, .deviation = 12});
  }
}

// A GPU chooses larger tiles as there come to be more of them, and its pipelines wrap around in a
// long K. Every size here ends within a tile.
TEST_P(IntegerProducts, ReachTheEdgesOfLargeTiles) {
  for (const Geometry& geometry : {matrices(33, 1700, 35), matrices(513, 900, 701),
                                   matrices(1025, 650, 837), matrices(1409, 520, 1283)}) {
    check(geometry, {.b = DType::uint8, .y = DType::uint8, .deviation = 20});
  }
  for (const std::int64_t columns : {60, 120}) {
    check({20, columns, {{63, 3, 1, 1, 1}, {65, 3, 1, 1, 1}}, 1, 4},
          {.a = DType::int8, .y = DType::float32});
  }
}

// With a depth that is a multiple of 16, a GPU has a kernel for small products.
TEST_P(IntegerProducts, TakeEveryFormInWholeChunks) {
  for (const Geometry& geometry : {matrices(1, 16, 1), matrices(8, 80, 33), matrices(9, 208, 64),
                                   matrices(5, 2320, 31), matrices(23, 2320, 70)}) {
    check(geometry, kDynamic);
    for (const DType type : {DType::uint8, DType::int8}) {
      check(geometry, {type, type, type, false, kEverything, false, false, 20});
      check(geometry, {type, DType::int8, DType::int32, true});
      check(geometry, {type, DType::uint8, DType::float32, false, 0});
    }
  }
}

// A GPU searches a few rows as it multiplies them, and more in a kernel of its own.
TEST_P(IntegerProducts, FindTheRangeOfAnyAmount) {
  for (const Geometry& geometry : {matrices(7, 4800, 3), matrices(45, 384, 3),
                                   matrices(700, 383, 3), matrices(6000, 384, 3)}) {
    IntegerValues values = make(geometry, kDynamic);
    values.a[values.a.size() / 3] = -7;
    values.a.back() = 9;
    EXPECT_TRUE(is_right(geometry, kDynamic, values)) << geometry.space[0].inputs << " rows";
  }
}

TEST_P(IntegerProducts, TakeActivationsAtAnyAddress) {
  const Rearrange shifted = [](internal::IntegerOperands& in, Tensor& /*y*/) {
    const Tensor flat = in.a.flatten();
    in.a = cat({flat.narrow(0, 0, 1), flat}).narrow(0, 1, flat.numel()).view(in.a.shape());
  };
  check(matrices(9, 64, 20), {}, shifted);
  check(matrices(9, 64, 20), kDynamic, shifted);
}

TEST_P(IntegerProducts, TakeEveryType) {
  for (const DType a : {DType::uint8, DType::int8}) {
    for (const DType b : {DType::uint8, DType::int8}) {
      for (const DType y : {DType::int32, DType::float32, DType::uint8, DType::int8}) {
        check(matrices(9, 50, 21), {a, b, y});
        check(matrices(9, 52, 21), {a, b, y, true, kEverything, true, false});
      }
    }
  }
}

TEST_P(IntegerProducts, TakeEachOptionalOperandAloneAndLeftOut) {
  for (unsigned operand = kBias; operand <= kYZero; operand *= 2) {
    for (const unsigned operands : {operand, kEverything & ~operand}) {
      check(matrices(7, 24, 19), {.y = DType::uint8, .operands = operands});
      check(matrices(7, 24, 19), {DType::int8, DType::uint8, DType::float32, false, operands});
      check(matrices(7, 24, 19), {DType::int8, DType::int8, DType::int8, false, operands, true});
    }
  }
  check(matrices(7, 24, 19), {.operands = 0});
  check(matrices(7, 24, 19), {.has_float_a = true, .operands = 0});
}

TEST_P(IntegerProducts, ApplyEveryActivation) {
  for (const tenon_epilogue& epilogue : kEveryActivation) {
    check(matrices(8, 40, 70), {.y = DType::float32, .epilogue = epilogue});
    check(matrices(8, 40, 70), {.y = DType::int8, .epilogue = epilogue});
  }
}

// The last depth makes the sums wrap.
TEST_P(IntegerProducts, AreExactAtTheExtremes) {
  for (const std::int64_t depth : {16, 4100, 70000}) {
    for (const auto& [a, b] : {std::pair{255, -128}, {255, 127}, {255, 255}, {-128, -128}}) {
      const Form form{a < 0 ? DType::int8 : DType::uint8, b > 127 ? DType::uint8 : DType::int8};
      EXPECT_TRUE(is_right(matrices(2, depth, 3), form,
                           {.a = Numbers(2 * depth, a), .b = Numbers(3 * depth, b)}))
          << a << " times " << b << " over " << depth;
    }
  }
}

// Kernels with sums of 16 bits must end them in time. 128 / weight products of 255 just fit.
TEST_P(IntegerProducts, AreExactWhereShortSumsWouldJustOverflow) {
  constexpr std::int64_t kDepth = 160;
  for (const int size : {4, 5, 8, 9, 16, 17, 21, 22, 32, 33, 64, 65}) {
    for (const int weight : {size, -size}) {
      EXPECT_TRUE(is_right(matrices(6, kDepth, 16), {},
                           {.a = Numbers(6 * kDepth, 255), .b = Numbers(16 * kDepth, weight)}))
          << weight;
    }
  }
  for (const double deviation : {3, 10, 20, 30, 45}) {
    const Geometry geometry = matrices(7, 1500, 40);
    IntegerValues values = make(geometry, {.deviation = deviation});
    // Each row is as large as can be just where one column's weights have one sign.
    for (std::size_t i = 0; i < values.a.size(); ++i) {
      values.a[i] = (values.b[i] > 0) == (i / 1500 % 2 == 0) ? 255 : 0;
    }
    EXPECT_TRUE(is_right(geometry, {}, values)) << deviation;
  }
}

TEST_P(IntegerProducts, RoundHalvesToEvenAndSaturate) {
  const Numbers halves{-1000, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 3.5, 123.5, 124.5, 1000};
  const Numbers wanted{-128, 1, 1, 3, 3, 5, 5, 7, 127, 127, 127};
  const Geometry column = matrices(std::ssize(halves), 1, 1);
  EXPECT_EQ(run(column, {.a = DType::int8, .has_float_a = true},
                {.a = halves, .b = {1}, .offset = {3}, .a_scale = {1}, .a_zero = {3}}),
            wanted);
  EXPECT_EQ(run(column, {.y = DType::int8},
                {.a = {0}, .b = {0}, .residual = halves, .y_scale = {1}, .y_zero = {3}}),
            wanted);
}

TEST_P(IntegerProducts, FindRangesThatHoldZero) {
  const Geometry geometry = matrices(5, 30, 9);
  for (const auto& [low, high] : {std::pair{0.0, 0.0}, {1.0, 2.0}, {-2.0, -1.0}, {-1e30, 1e30}}) {
    IntegerValues values = make(geometry, kDynamic);
    values.a = reals(std::ssize(values.a), low, high);
    EXPECT_TRUE(is_right(geometry, kDynamic, values)) << low << " to " << high;
  }
}

TEST_P(IntegerProducts, GiveNaNIfADynamicInputIsNotFinite) {
  constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Form form = kDynamic;
  form.epilogue = {TENON_ACTIVATION_RELU};
  for (const auto& [rows, depth] : {std::pair{150, 301}, {150, 304}, {3, 304}}) {
    const Geometry geometry = matrices(rows, depth, 3);
    const Numbers wanted(rows * 3, kNaN);
    for (const double poison : {kNaN, -kNaN, kInfinity, -kInfinity}) {
      for (const int position : {0, rows * depth * 4 / 9, rows * depth - 1}) {
        IntegerValues values = make(geometry, form);
        values.a[position] = poison;
        EXPECT_TRUE(lie_between(run(geometry, form, values), wanted, wanted))
            << poison << " at " << position << " of " << rows << " by " << depth;
      }
    }
  }
}

TEST_P(IntegerProducts, TakeAnyLayout) {
  // The same values, in a wider buffer whose other elements would spoil a range or a sum.
  const auto widened = [](const Tensor& x) {
    const Tensor wide = cat({channels_last(x), channels_last(x) * 0 + 99}, -1);
    return channels_first(wide.narrow(-1, 0, x.size(1)));
  };
  const Rearrange with_gaps = [&](internal::IntegerOperands& in, Tensor& y) {
    in.a = widened(in.a);
    in.residual = widened(in.residual);
    y = widened(y);
  };
  const Rearrange transposed = [](internal::IntegerOperands& in, Tensor& y) {
    for (Tensor* x : {&in.a, &in.b, &in.residual, &y}) {
      *x = x->transpose(0, 1).contiguous().transpose(0, 1);
    }
    in.b = in.b.contiguous();
  };
  for (const Geometry& geometry : {matrices(9, 24, 19), Geometry{8, 6, {{5, 2}, {6, 3}}},
                                   Geometry{16, 16, {{5}, {6, 3}}, 16}}) {
    for (const Form& form : {kDynamic, Form{.y = DType::uint8}}) {
      check(geometry, form, with_gaps);
      check(geometry, form, transposed);
    }
  }
}

TEST_P(IntegerProducts, ConvolveDensely) {
  check_convolution({64, 40, {{9}, {11}}});
  check_convolution({32, 20, {{9, 1, 2}, {11, 1, 2}}, 1, 2});
  check_convolution({24, 33, {{13, 3, 1, 1, 1}, {12, 3, 1, 1, 1}}, 1, 2});
  check_convolution({3, 17, {{23, 7, 2, 1, 3}, {20, 7, 2, 1, 3}}});
  check_convolution({8, 5, {{9, 2, 3, 2, 0, 4}, {7, 3, 2, 1, 5, 0}}});
  check_convolution({6, 9, {{4, 3, 1, 1, 1}, {5, 2, 2}, {6, 3, 1, 2, 2}}, 1, 2});
  check_convolution({5, 3, {{1, 3, 1, 1, 1}, {1, 3, 1, 1, 1}}});
}

TEST_P(IntegerProducts, ConvolveLongDilatedRows) {
  check_convolution({22, 16, {{1}, {1500, 11, 1, 5, 25}}});
}

TEST_P(IntegerProducts, ConvolveInGroups) {
  check_convolution({16, 40, {{7, 3}, {8, 3}}, 2});
  check_convolution({15, 21, {{7, 3, 1, 1, 1}, {8, 3, 2, 1, 1}}, 3, 2});
  check_convolution({4, 8, {{6, 3}, {6, 3}}, 4});
}

TEST_P(IntegerProducts, ConvolveDepthwise) {
  for (const std::int64_t channels : {2, 16, 23, 72}) {
    check_convolution({channels, channels, {{8, 3}, {9, 3}}, channels});
    check_convolution({channels, channels, {{9, 5, 2, 1, 2}, {7, 3, 1, 2, 1}}, channels, 2});
  }
  check_convolution({48, 48, {{40, 3, 1, 1, 1}, {40, 3, 1, 1, 1}}, 48});
}

}  // namespace
}  // namespace tenon::test
