// Rewrites and fast kernels keep the values that plain arithmetic gives at the ends of the range.
#include <cmath>
#include <limits>
#include <numbers>

#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

constexpr float kInfinite = std::numeric_limits<float>::infinity();
constexpr float kLargest = std::numeric_limits<float>::max();
constexpr float kRounder = 0x1.8p23F;  // Adding it and taking it away rounds to a whole number.

class Extremes : public DeviceTest {
 protected:
  static Tensor replayed(const std::function<Tensor()>& body) {
    Tensor result;
    capture(device(), [&] { result = body(); }).replay();
    return result;
  }

  static Tensor constant(const std::vector<float>& values, const Shape& shape) {
    return floats(values).freeze().view(shape);
  }

  struct Window {
    std::int64_t channels;
    std::int64_t side;
    std::int64_t stride = 1;
    std::int64_t groups = 1;
  };

  // One pixel of one channel is an outlier. The reference is in float64, which has no fast methods.
  void expect_to_stay_in_its_windows(float outlier, const Window& window, DType dtype) {
    const std::int64_t depth = window.channels / window.groups;
    const Tensor weights = input({32, depth, window.side, window.side}, dtype).freeze();
    const Tensor bias = input({32}, dtype).freeze();
    const Tensor x = input({2, window.channels, 29, 34}, dtype);
    x[1][0][9][10].fill(outlier);
    x[0][window.channels - 1][28][0].fill(outlier);
    const auto convolve = [&](const Tensor& image, const Tensor& filters, const Tensor& shift) {
      return conv2d(image, filters, shift, window.stride, window.side / 2, 1, window.groups);
    };
    const auto wide = [](const Tensor& values) { return values.cpu().to(DType::float64); };

    Expected expected = to_array(convolve(wide(x), wide(weights), wide(bias)));
    const Array sizes = to_array(convolve(abs(wide(x)), abs(wide(weights)), abs(wide(bias))));
    expected.exact.dtype = dtype;
    for (std::int64_t i = 0; i < sizes.size(); ++i) {
      expected.slack[i] = static_cast<double>(sizes.values[i]) * 32 * epsilon(DType::float32);
    }
    EXPECT_TRUE(matches(replayed([&] { return convolve(x, weights, bias); }), expected))
        << outlier << " under filters of " << to_string(weights.shape());
  }
};
TENON_TEST_ON_DEVICES(Extremes);

TEST_P(Extremes, AGuardSeesTheOverflowOfA16BitResult) {
  const auto guarded = [](const Tensor& x) { return where(isinf(x), 0, x); };
  const Tensor x = floats({300}).view({1, 1}).to(DType::float16);
  EXPECT_TRUE(holds(replayed([&] { return guarded(x * x); }), {0}));
  EXPECT_TRUE(holds(replayed([&] { return guarded(exp(x / 25)); }), {0}));
  EXPECT_TRUE(holds(replayed([&] { return guarded(matmul(x, x)); }), {0}));
  EXPECT_TRUE(holds(replayed([&] { return guarded(cat({x, x}, 1).prod()); }), {0}));
  EXPECT_TRUE(holds(replayed([&] { return (x * x).to(DType::float32); }), {kInfinity}));
}

TEST_P(Extremes, AScaleStaysOutOfWeightsThatItWouldRuin) {
  const auto scaled = [&](const std::vector<float>& x, float weight, float scale) {
    const Tensor rows = floats(x).view({1, 2});
    const Tensor weights = constant({weight, 0, -weight, 1}, {2, 2});
    const Tensor scales = constant({scale, 1}, {2});
    const Tensor bias = constant({0, 0}, {2});
    return replayed([&] { return linear(rows, weights.t(), bias) * scales; });
  };
  EXPECT_TRUE(holds(scaled({1, 2}, 1, kInfinite), {-kInfinity, 2}));
  EXPECT_TRUE(holds(scaled({2, 1}, 1, kLargest), {kLargest, 1}));
  EXPECT_TRUE(holds(scaled({0x1p-100F, 0}, 0x1p120F, 0x1p10F), {0x1p30, 0}));
  EXPECT_TRUE(holds(scaled({0x1p120F, 0}, 0x1p-120F, 0x1p-40F), {0x1p-40, 0}));
}

TEST_P(Extremes, ASumThatCancelsTakesTheSignOfItsScale) {
  const Tensor x = floats({1, 1}).view({1, 2});
  const Tensor weights = constant({1, 1, -1, -1}, {2, 2});
  const Tensor scales = constant({-1, 2}, {2});
  const Tensor y = replayed([&] { return matmul(x, weights) * scales; });
  EXPECT_TRUE(holds(1 / y, {-kInfinity, kInfinity}));
}

TEST_P(Extremes, AnEpsilonSurvivesTheBiasBeforeIt) {
  const Tensor x = floats({1, 2}).view({1, 2});
  const Tensor weights = constant({1, 0, 0, 1}, {2, 2});
  const Tensor bias = constant({-1, -2}, {2});
  EXPECT_TRUE(
      holds(replayed([&] { return matmul(x, weights) + bias + 0x1p-40; }), {0x1p-40, 0x1p-40}));
}

TEST_P(Extremes, AConstantThatRoundsASumIsNotMergedWithTheNext) {
  constexpr std::int64_t kDepth = 3000;  // Summed in several parts.
  const Tensor x = full({4, kDepth}, 1.3 / kDepth, device());
  const Tensor weights = ones({kDepth, 2}, device()).freeze();
  const Tensor up = constant({kRounder, kRounder}, {2});
  const Tensor down = full({4, 2}, -kRounder, device()).freeze();
  const Tensor sum = replayed([&] { return matmul(x, weights) + up + down; });
  EXPECT_TRUE(is_close(sum, ones({4, 2})));
}

TEST_P(Extremes, AnActivationIsNotRecognisedAcrossARounding) {
  const Tensor x = floats({0.4F});
  const auto near_gelu = [&] {
    return x * (erf((x + kRounder + -kRounder) / std::numbers::sqrt2) + 1) * 0.5;
  };
  EXPECT_TRUE(holds(replayed(near_gelu), {0.2F}));
}

TEST_P(Extremes, AttentionKeepsAScaleThatPreventsOverflow) {
  const Tensor large = full({2, 4}, 0x1p70, device());
  const Tensor values = floats({1, 3}).view({2, 1});
  const auto attend = [&] {
    return matmul(softmax(matmul(large * 0x1p-70, (large * 0x1p-70).t())), values);
  };
  EXPECT_TRUE(holds(replayed(attend), {2, 2}));
}

TEST_P(Extremes, AnOutlierReachesOnlyTheOutputsWhoseWindowsHoldIt) {
  const Window windows[] = {{32, 3},   {3, 7, 2}, {3, 3, 2},      {4, 2, 2},
                            {5, 3, 1}, {64, 1},   {32, 3, 1, 32}, {32, 3, 2, 4}};
  for (const Window& window : windows) {
    for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
      for (const float outlier : {std::nanf(""), -kInfinite, 1e8F, 3e4F}) {
        expect_to_stay_in_its_windows(outlier, window, dtype);
      }
    }
  }
}

TEST_P(Extremes, ALargeChannelThatHardlyCountsDoesNotHideAnOutlier) {
  const Tensor weights = input({32, 32, 3, 3});
  weights.select(1, 1).fill(0);
  const Tensor frozen = weights.clone().freeze();
  const Tensor x = input({1, 32, 32, 32});
  x[0][1].fill(1e7);
  const auto below_the_outlier = [&] {
    return replayed([&] { return conv2d(x, frozen); }).slice(2, 6);
  };
  const Tensor clean = below_the_outlier();
  x[0][0][5][5].fill(1e8);
  EXPECT_TRUE(is_close(below_the_outlier(), clean, 1e-5));
}

TEST_P(Extremes, AnOutlierInALongSignalStaysInItsWindows) {
  for (const std::int64_t taps : {3, 5, 7, 11}) {
    const Tensor weights = input({64, 64, taps}).freeze();
    const Tensor x = input({1, 64, 600});
    const auto convolve = [&] { return replayed([&] { return conv1d(x, weights); }); };
    const Tensor clean = convolve();
    for (const float outlier : {1e8F, static_cast<float>(kInfinity)}) {
      x[0][9][301].fill(outlier);
      const Tensor y = convolve();
      EXPECT_TRUE(is_close(y.slice(2, 0, 302 - taps), clean.slice(2, 0, 302 - taps), 1e-4)) << taps;
      EXPECT_TRUE(is_close(y.slice(2, 302), clean.slice(2, 302), 1e-4)) << taps;
      const Tensor met = weights.select(1, 9).select(1, 0) * outlier;
      EXPECT_TRUE(is_close(y[0].select(1, 301), met + clean[0].select(1, 301), 1e-4)) << taps;
    }
  }
}

TEST_P(Extremes, AWindowOfZerosGivesExactlyTheBias) {
  const Tensor weights = input({32, 32, 3, 3}).freeze();
  const Tensor bias = input({32}).freeze();
  const Tensor x = zeros({1, 32, 32, 32}, device());
  x[0][0][5][5].fill(1e8);
  const Tensor y = replayed([&] { return conv2d(x, weights, bias); });
  EXPECT_TRUE(is_close(y.slice(2, 6), bias.view({1, 32, 1, 1}).expand({1, 32, 24, 30})));
  EXPECT_TRUE(is_close(y[0].select(1, 5).select(1, 5),
                       weights.select(1, 0).flatten(1).select(1, 0) * 1e8, 1e-5));
}

TEST_P(Extremes, AnInfiniteFilterGivesInfinityAndSparesTheOthers) {
  const Tensor weights = ones({32, 32, 3, 3}, device());
  weights[5][7][1][1].fill(kInfinity);
  const Tensor x = ones({1, 32, 32, 32}, device());
  const Tensor frozen = weights.clone().freeze();
  Tensor wanted = full({1, 32, 30, 30}, 32 * 9.0);
  wanted[0][5].fill(kInfinity);
  EXPECT_TRUE(is_close(replayed([&] { return conv2d(x, frozen); }), wanted));
}

}  // namespace
}  // namespace tenon::test
