// Float32 products keep float32's accuracy and range, though a GPU may split their factors for its
// tensor cores. The sizes are large enough for that to be chosen.
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <random>
#include <vector>

#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

using Product = std::function<Tensor(const Tensor&, const Tensor&)>;

constexpr float kLargest = std::numeric_limits<float>::max();
constexpr float kEndless = std::numeric_limits<float>::infinity();
constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();
constexpr double kEpsilon = std::numeric_limits<float>::epsilon();

Tensor wide(const Tensor& x) {
  return x.to(DType::float64);
}

Tensor times_rows(const Tensor& a, const Tensor& b) {
  return linear(a, b);
}

class Float32Products : public DeviceTest {
 protected:
  void SetUp() override {
    if (device() == Device::cpu()) GTEST_SKIP() << "only GPUs split their factors";
    manual_seed(0);
  }

  static Tensor normal(const Shape& shape) { return randn(shape, device()); }

  static Tensor whole(const Shape& shape, int largest) {
    return round((rand(shape, device()) * 2 - 1) * largest);
  }

  static Tensor replayed(const std::function<Tensor()>& work) {
    Tensor y;
    capture(device(), [&] { y = work(); }).replay();
    return y;
  }

  // A product that missed even one of its smallest terms would be several times past this bound.
  static void expect_accurate(const Product& multiply, const Tensor& a, const Tensor& b) {
    const Tensor actual = replayed([&] { return multiply(a, b); });
    const Tensor error = abs(wide(actual) - multiply(wide(a), wide(b)));
    const Tensor magnitude = multiply(wide(abs(a)), wide(abs(b)));
    EXPECT_LE((error / magnitude).max().item<double>(), 5 * kEpsilon)
        << to_string(a.shape()) << " by " << to_string(b.shape());
  }

  // For factors whose finite sums are exact, or overflow, in any order.
  static void expect_as_in_float64(const Product& multiply, const Tensor& a, const Tensor& b) {
    const Tensor actual = replayed([&] { return multiply(a, b); });
    const Tensor wanted = multiply(wide(a), wide(b)).to(DType::float32);
    const Tensor agrees = where(isnan(wanted), isnan(actual), actual == wanted);
    EXPECT_EQ(agrees.sum().item<std::int64_t>(), agrees.numel())
        << to_string(a.shape()) << " by " << to_string(b.shape());
  }
};

TENON_TEST_ON_DEVICES(Float32Products);

// The relative L2 errors of a corner of y = a b^T, and of plain multiply-adds for that corner.
struct Errors {
  Errors(const Tensor& a, const Tensor& b, const Tensor& y) {
    constexpr std::int64_t kSide = 48;
    const std::int64_t k = a.size(1);
    const std::vector<float> left = a.narrow(0, 0, kSide).to_vector<float>();
    const std::vector<float> right = b.narrow(0, 0, kSide).to_vector<float>();
    const std::vector<float> sums = y.narrow(0, 0, kSide).narrow(1, 0, kSide).to_vector<float>();
    double squares = 0;
    for (std::int64_t i = 0; i < kSide * kSide; ++i) {
      const float* const row = &left[i / kSide * k];
      const float* const column = &right[i % kSide * k];
      double exact = 0;
      float plain = 0;
      for (std::int64_t j = 0; j < k; ++j) {
        exact += static_cast<double>(row[j]) * column[j];
        plain = std::fma(row[j], column[j], plain);
      }
      squares += exact * exact;
      actual += (sums[i] - exact) * (sums[i] - exact);
      of_multiply_adds += (plain - exact) * (plain - exact);
    }
    actual = std::sqrt(actual / squares);
    of_multiply_adds = std::sqrt(of_multiply_adds / squares);
  }

  double actual = 0;
  double of_multiply_adds = 0;
};

TEST_P(Float32Products, ErrNoMoreThanMultiplyAdds) {
  for (const std::int64_t k : {16, 24, 32, 48, 64, 100, 256, 1024, 4096, 16384}) {
    for (const bool is_positive : {false, true}) {
      const auto factor = [&] {
        return is_positive ? rand({2048, k}, device()) : normal({2048, k});
      };
      const Tensor a = factor();
      const Tensor b = factor();
      const Errors errors(a, b, linear(a, b));
      EXPECT_LE(errors.actual, errors.of_multiply_adds)
          << "K " << k << ", positive " << is_positive;
    }
  }
}

// On 132 multiprocessors these take each tile, with and without split-K, with ragged edges, and
// with a tail of rows that is a GEMM of its own.
TEST_P(Float32Products, OfMatrices) {
  const Shape sizes[] = {{4100, 2312, 136}, {2000, 1001, 333}, {40001, 64, 96},  {30000, 24, 144},
                         {128, 768, 768},   {197, 768, 3072},  {197, 3072, 768}, {49, 512, 4608},
                         {60, 70, 30000},   {33, 5000, 1000},  {20011, 130, 17}, {6304, 768, 512}};
  for (const Shape& size : sizes) {
    const Tensor a = normal({size[0], size[2]});
    const Tensor b = normal({size[1], size[2]});
    expect_accurate(times_rows, a, b);
    expect_accurate(times_rows, a, b.freeze());
  }
}

TEST_P(Float32Products, OfBatches) {
  expect_accurate(matmul, normal({6, 12, 197, 64}), normal({6, 12, 64, 197}));
  expect_accurate(matmul, normal({5, 1, 300, 260}), normal({3, 260, 200}).freeze());
  expect_accurate(matmul, normal({3, 70, 4000}), normal({3, 4000, 66}));
}

TEST_P(Float32Products, OfImages) {
  struct Case {
    Shape x, weight;
    Dims stride, padding, dilation;
  };
  const Case cases[] = {{{8, 64, 56, 56}, {64, 64, 3, 3}, 1, 1, 1},
                        {{25, 128, 28, 28}, {128, 128, 3, 3}, 1, 1, 1},
                        {{1, 256, 14, 14}, {256, 256, 3, 3}, 1, 1, 1},
                        {{9, 96, 29, 31}, {136, 96, 2, 3}, {2, 1}, {0, 3, 1, 1}, {3, 2}},
                        {{4, 3, 131, 97}, {64, 3, 7, 7}, 2, 3, 1},
                        {{5, 42, 50, 50}, {48, 42, 3, 3}, 1, 1, 1},
                        {{5, 24, 50, 50}, {96, 24, 3, 3}, 1, 1, 1},
                        {{6, 192, 28, 28}, {240, 48, 3, 3}, 1, 1, 1}};
  for (const Case& c : cases) {
    const auto convolve = [&](const Tensor& x, const Tensor& weight) {
      return conv2d(x, weight, {}, c.stride, c.padding, c.dilation, c.x[1] / c.weight[1]);
    };
    expect_accurate(convolve, normal(c.x), normal(c.weight).freeze());
  }
}

TEST_P(Float32Products, OfIntegersAreExact) {
  expect_as_in_float64(times_rows, whole({2048, 512}, 1000), whole({1024, 512}, 30));
  expect_as_in_float64(times_rows, whole({2048, 64}, 500), whole({1024, 64}, 500));
  expect_as_in_float64(times_rows, whole({2048, 64}, 1), whole({1024, 64}, 250'000));
}

TEST_P(Float32Products, WithTheIdentityKeepEveryBit) {
  constexpr std::int64_t kRows = 2048;
  constexpr std::int64_t kSide = 512;
  std::mt19937 random_bits;
  std::vector<float> values(kRows * kSide);
  for (float& value : values) {
    value = std::bit_cast<float>(static_cast<std::uint32_t>(random_bits()));
    if (!std::isfinite(value)) value = kLargest;
  }
  // The first has every exponent. The second has those that the tensor cores keep to themselves.
  const Tensor any = tensor(values, {kRows, kSide}, device());
  const Tensor identity = eye(kSide, device());
  for (const Tensor& x : {any, where(abs(any) < 0x1p90, any, 0)}) {
    EXPECT_TRUE(holds((linear(x, identity) != x).sum(), {0}));
    EXPECT_TRUE(holds((linear(identity, x) != transpose(x, 0, 1)).sum(), {0}));
  }
}

TEST_P(Float32Products, KeepTinyAndHugeValues) {
  const double scales[][2] = {{0x1p-149, 1},    {0x1p-149, 0x1p100}, {0x1p-75, 0x1p-74},
                              {0x1p45, 0x1p40}, {0x1p50, 0x1p50},    {0x1p110, 0x1p-120}};
  for (const auto& [left, right] : scales) {
    const Tensor a = (wide(whole({1500, 200}, 2000)) * left).to(DType::float32);
    const Tensor b = (wide(whole({1100, 200}, 20)) * right).to(DType::float32);
    expect_as_in_float64(times_rows, a, b);
    expect_as_in_float64(times_rows, b, a);
  }
  const Tensor huge = full({1500, 200}, 0x1p61, device());
  expect_as_in_float64(times_rows, huge, huge);
}

TEST_P(Float32Products, KeepInfinitiesAndNans) {
  // About `count` elements become infinite, and fewer NaN.
  const auto spoiled = [](const Shape& shape, double count) {
    const Tensor x = whole(shape, 3);
    const Tensor draw = rand(shape, device()) * x.numel() / count;
    return where(draw < 0.1, kNotANumber, where(draw < 1, (x + 0.5) * kEndless, x));
  };
  expect_as_in_float64(times_rows, spoiled({1500, 200}, 50), spoiled({1100, 200}, 50));
  expect_as_in_float64(times_rows, spoiled({100, 3000}, 20), spoiled({700, 3000}, 50));
  expect_as_in_float64(matmul, spoiled({20, 300, 64}, 50), spoiled({20, 64, 300}, 50));
  for (const std::int64_t channels : {30, 48, 64}) {
    const auto convolve = [](const Tensor& x, const Tensor& weight) {
      return conv2d(x, weight, {}, {2, 1}, 1, {1, 2});
    };
    expect_as_in_float64(convolve, spoiled({8, channels, 40, 41}, 50),
                         spoiled({96, channels, 3, 3}, 8));
  }
}

TEST_P(Float32Products, HaveAnEpilogue) {
  const std::function<Tensor(const Tensor&)> activations[] = {relu, gelu, gelu_tanh, silu};
  for (const Shape& size : {Shape{5000, 520, 128}, {130, 766, 1024}, {6304, 768, 512}}) {
    const Tensor x = whole({size[0], size[2]}, 2) / 32;
    const Tensor weight = whole({size[1], size[2]}, 2).freeze();
    const Tensor bias = whole({size[1]}, 2).freeze();
    const Tensor residual = whole({size[0], size[1]}, 2);
    const Tensor sums = linear(wide(x), wide(weight), wide(bias)) + wide(residual);
    for (const auto& activate : activations) {
      const Tensor y = replayed([&] { return activate(linear(x, weight, bias) + residual); });
      EXPECT_LE(abs(wide(y) - activate(sums)).max().item<double>(),
                2 * kEpsilon * abs(sums).max().item<double>());
    }
  }
}

}  // namespace
}  // namespace tenon::test
