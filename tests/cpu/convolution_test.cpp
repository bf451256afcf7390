// Convolutions by each method, at sizes that leave partial tiles, vectors and groups of tiles.
#include <tenon/elementwise.hpp>
#include <tenon/factories.hpp>
#include <tenon/graph.hpp>
#include <tenon/nn.hpp>

#include <algorithm>

#include "tests/cpu/kernel_test.hpp"

namespace tenon::test {
namespace {

// Winograd's transforms round even on whole numbers. The other methods must be exact.
constexpr double kWinogradTolerance = 1e-5;

struct Layer {
  Shape image;  // Batch, height, width, channels.
  std::int64_t outputs;
  std::int64_t taps = 3;
  std::int64_t stride = 1;
  std::int64_t padding = 1;
  std::int64_t groups = 1;
  std::int64_t dilation = 1;
  bool is_1d = false;  // Whether the window is one row high, and only the width is padded.

  // Along dimension 1 or 2 of the image.
  std::int64_t taps_along(int dimension) const { return is_1d && dimension == 1 ? 1 : taps; }
  std::int64_t padding_along(int dimension) const { return is_1d && dimension == 1 ? 0 : padding; }
  std::int64_t positions(int dimension) const {
    const std::int64_t reach = (taps_along(dimension) - 1) * dilation + 1;
    return (image[dimension] + 2 * padding_along(dimension) - reach) / stride + 1;
  }
};

// One element of the result. All arrays keep their channels last.
double window_sum(const Layer& layer, const Values& x, const Values& weight, const Index& at) {
  const std::int64_t height = x.shape[1];
  const std::int64_t width = x.shape[2];
  const std::int64_t channels = weight.shape[3];
  const std::int64_t first_channel = at[3] / (layer.outputs / layer.groups) * channels;
  const std::int64_t taps = layer.taps_along(1) * layer.taps;
  double sum = 0;
  for (std::int64_t tap = 0; tap < taps; ++tap) {
    const std::int64_t row =
        at[1] * layer.stride + tap / layer.taps * layer.dilation - layer.padding_along(1);
    const std::int64_t column =
        at[2] * layer.stride + tap % layer.taps * layer.dilation - layer.padding;
    if (row < 0 || row >= height || column < 0 || column >= width) continue;
    const std::int64_t pixel = (at[0] * height + row) * width + column;
    sum += dot(&x.data[pixel * x.shape[3] + first_channel],
               &weight.data[(at[3] * taps + tap) * channels], channels);
  }
  return sum;
}

class Convolution : public KernelTest {
 protected:
  // relu(conv2d(x, weight, bias) + residual)
  void check(const Layer& layer, double tolerance = 0, DType dtype = DType::float32) {
    const Values x = whole(layer.image);
    const Values weight =
        whole({layer.outputs, layer.taps_along(1), layer.taps, layer.image[3] / layer.groups});
    SCOPED_TRACE(to_string(x.shape) + " by " + to_string(weight.shape));
    const Values bias = whole({layer.outputs});
    Values wanted({layer.image[0], layer.positions(1), layer.positions(2), layer.outputs});
    const Values residual = whole(wanted.shape);
    Index at(wanted.shape.size());
    for (std::size_t i = 0; i < wanted.data.size(); ++i, advance(at, wanted.shape)) {
      const double sum = window_sum(layer, x, weight, at);
      wanted.data[i] = std::max(0.0, sum + bias.data[at[3]] + residual.data[i]);
    }

    const auto planar = [&](const Values& values) {
      return fenced(values, dtype).permute({0, 3, 1, 2});
    };
    const Tensor in[] = {planar(x), planar(weight).freeze(), fenced(bias, dtype), planar(residual)};
    const auto work = [&] {
      const Tensor y =
          conv2d(in[0], in[1], in[2], layer.stride, {layer.padding_along(1), layer.padding},
                 layer.dilation, layer.groups);
      return relu(y + in[3]).permute({0, 2, 3, 1});
    };
    EXPECT_TRUE(gives(work, wanted, tolerance));
  }
};

TEST_F(Convolution, WinogradHasEveryPartOfATile) {
  for (std::int64_t side = 4; side <= 18; ++side) {
    check({{1, side, side + 1, 67}, 70}, kWinogradTolerance);
  }
}

TEST_F(Convolution, WinogradHasAnyPadding) {
  for (const std::int64_t padding : {0, 2, 5}) {
    check({.image = {2, 13, 15, 48}, .outputs = 41, .padding = padding}, kWinogradTolerance);
  }
}

TEST_F(Convolution, WinogradTakesManyGroupsOfTiles) {
  check({{3, 45, 39, 33}, 35}, kWinogradTolerance);
  check({{1, 2, 301, 64}, 64}, kWinogradTolerance);
}

TEST_F(Convolution, WinogradTakesWeightsTooLargeForTheCache) {
  check({{1, 7, 7, 523}, 259}, kWinogradTolerance);
  check({{1, 57, 55, 161}, 145}, kWinogradTolerance);
}

TEST_F(Convolution, WinogradHasDilations) {
  for (const std::int64_t dilation : {2, 3, 5}) {
    check({.image = {2, 21, 27, 48}, .outputs = 41, .padding = dilation, .dilation = dilation},
          kWinogradTolerance);
  }
}

TEST_F(Convolution, WinogradAlongLinesHasEveryWindow) {
  for (const std::int64_t taps : {3, 4, 5, 6, 7, 8, 9, 11, 13, 33}) {
    for (const std::int64_t dilation : {1, 3}) {
      check({.image = {2, 1, 390 + taps, 51},
             .outputs = 45,
             .taps = taps,
             .padding = taps / 2 * dilation,
             .dilation = dilation,
             .is_1d = true},
            kWinogradTolerance);
    }
  }
}

TEST_F(Convolution, WinogradAlongLinesHasManyShortLines) {
  for (std::int64_t width = 23; width <= 27; ++width) {
    check({.image = {3, 17, width, 64}, .outputs = 64, .taps = 7, .padding = 0, .is_1d = true},
          kWinogradTolerance);
  }
}

TEST_F(Convolution, SkipsTheTapsThatAreInThePadding) {
  for (const std::int64_t dilation : {6, 9, 14}) {
    for (const std::int64_t stride : {1, 2}) {
      const Layer layer{.image = {2, 11, 13, 67},
                        .outputs = 37,
                        .stride = stride,
                        .padding = dilation,
                        .dilation = dilation};
      check(layer);
      check(layer, 0, DType::float64);
    }
  }
  check({.image = {3, 1, 1, 1031}, .outputs = 35});
}

TEST_F(Convolution, DropsSubnormalWeightsOnlyBesideOrdinaryOnes) {
  constexpr float kSubnormal = 0x1p-140F;
  const Tensor x = ones({1, 8, 4, 4});
  const Tensor weights = full({2, 8, 1, 1}, kSubnormal);
  const auto second_output = [&](const Tensor& filters) {
    Tensor y;
    capture(Device("cpu"), [&] { y = conv2d(x, filters); }).replay();
    return y[0][1][0][0].item<float>();
  };
  EXPECT_EQ(second_output(weights.clone().freeze()), 8 * kSubnormal);
  weights[0].fill(1);
  EXPECT_EQ(second_output(weights), 8 * kSubnormal);
  EXPECT_EQ(second_output(weights.clone().freeze()), 0);
}

TEST_F(Convolution, DirectHasEveryWindow) {
  for (const std::int64_t taps : {1, 2, 3, 5, 7}) {
    for (const std::int64_t channels : {1, 3, 17}) {
      const Layer layer{{2, 11, 14, channels}, 21, taps, /*stride=*/2, /*padding=*/taps / 2};
      check(layer);
      check(layer, 0, DType::float64);
    }
  }
}

TEST_F(Convolution, DirectCrossesBlocksOfDepthWithinATap) {
  check({.image = {1, 15, 13, 131}, .outputs = 67, .stride = 2});
  check({.image = {1, 9, 9, 1031}, .outputs = 35, .taps = 1, .stride = 2, .padding = 0});
  check({.image = {1, 8, 9, 75}, .outputs = 19}, 0, DType::float64);
}

TEST_F(Convolution, DirectTakesLargeImages) {
  check({.image = {1, 131, 127, 3}, .outputs = 40, .taps = 7, .stride = 2, .padding = 3});
  check({.image = {2, 57, 55, 24}, .outputs = 73, .taps = 1, .padding = 0});
}

TEST_F(Convolution, KeepsOddGroupsApart) {
  check({.image = {2, 9, 10, 3 * 7}, .outputs = 3 * 19, .groups = 3});
  check({.image = {1, 9, 10, 32 * 4}, .outputs = 32 * 4, .groups = 32});
}

TEST_F(Convolution, NarrowGroupsTakeBandsOfAnyStrideAndPadding) {
  check({.image = {2, 45, 41, 5 * 16}, .outputs = 5 * 16, .groups = 5});
  check({.image = {2, 45, 40, 3 * 24}, .outputs = 3 * 19, .stride = 2, .groups = 3});
  check({.image = {1, 20, 300, 2 * 32}, .outputs = 2 * 3, .taps = 7, .padding = 3, .groups = 2});
  check({.image = {3, 20, 23, 9 * 8}, .outputs = 9 * 8, .stride = 4, .padding = 0, .groups = 9});
  check({.image = {1, 30, 30, 2 * 4}, .outputs = 2 * 5, .taps = 2, .padding = 3, .groups = 2});
}

TEST_F(Convolution, DepthwiseHasEveryWidthAndPartOfAVector) {
  for (std::int64_t width = 1; width <= 20; ++width) {
    const std::int64_t channels = 4 * width + width % 4 + 1;
    for (const std::int64_t stride : {1, 2}) {
      check({{2, 5, width, channels}, channels, /*taps=*/3, stride, /*padding=*/1, channels});
      check({{1, 6, width, channels}, channels, /*taps=*/5, stride, /*padding=*/2, channels});
    }
  }
  check({.image = {1, 57, 55, 99}, .outputs = 99, .groups = 99});
}

}  // namespace
}  // namespace tenon::test
