// Depthwise, narrow and 3-D convolutions against plain loops, at the edges of the GPU's tiles. Most
// take small whole numbers, whose sums are exact in any order.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <vector>

#include "tests/convolution/images.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

// Strides, padding and dilations have an entry for each dimension of space, or one for all.
struct Layer {
  Shape x, weight;
  Shape stride = {1};
  Shape padding = {0};
  Shape dilation = {1};

  std::int64_t groups() const { return x[1] / weight[1]; }

  Tensor operator()(const Tensor& input, const Tensor& filters, const Tensor& bias = {}) const {
    const auto convolve = x.size() == 3 ? conv1d : x.size() == 4 ? conv2d : conv3d;
    return convolve(input, filters, bias, stride, padding, dilation, groups());
  }
};

// One of three dimensions of space. Those that a layer lacks come first, and have size 1.
struct Axis {
  Axis(const Layer& layer, std::int64_t axis) {
    const std::int64_t dim = axis + std::ssize(layer.x) - 5;
    if (dim < 0) return;
    const auto entry = [&](const Shape& values) { return values[values.size() == 1 ? 0 : dim]; };
    inputs = layer.x[2 + dim];
    taps = layer.weight[2 + dim];
    stride = entry(layer.stride);
    padding = entry(layer.padding);
    dilation = entry(layer.dilation);
    outputs = (inputs + 2 * padding - (taps - 1) * dilation - 1) / stride + 1;
  }

  // Calls visit(output, input) wherever the tap lies inside x.
  template <class Visit>
  void slide(std::int64_t tap, Visit visit) const {
    for (std::int64_t output = 0; output < outputs; ++output) {
      const std::int64_t input = output * stride + tap * dilation - padding;
      if (input >= 0 && input < inputs) visit(output, input);
    }
  }

  std::int64_t inputs = 1, outputs = 1, taps = 1, stride = 1, padding = 0, dilation = 1;
};

std::vector<double> convolve_plainly(const Layer& layer, const Tensor& input,
                                     const Tensor& weight) {
  const Axis depth(layer, 0), height(layer, 1), width(layer, 2);
  const std::int64_t x_plane = depth.inputs * height.inputs * width.inputs;
  const std::int64_t y_plane = depth.outputs * height.outputs * width.outputs;
  const std::int64_t taps = depth.taps * height.taps * width.taps;
  const std::int64_t filters = layer.weight[0];
  const std::int64_t group_inputs = layer.weight[1];
  const std::vector<double> x = doubles_of(input);
  const std::vector<double> weights = doubles_of(weight);
  std::vector<double> y(layer.x[0] * filters * y_plane);
  for (std::int64_t plane = 0; plane < layer.x[0] * filters; ++plane) {
    const std::int64_t filter = plane % filters;
    const std::int64_t first =
        plane / filters * layer.x[1] + filter / (filters / layer.groups()) * group_inputs;
    for (std::int64_t term = 0; term < group_inputs * taps; ++term) {
      const double factor = weights[filter * group_inputs * taps + term];
      const std::int64_t tap = term % taps;
      depth.slide(tap / width.taps / height.taps, [&](std::int64_t y_frame, std::int64_t x_frame) {
        height.slide(tap / width.taps % height.taps, [&](std::int64_t y_row, std::int64_t x_row) {
          double* const to =
              &y[plane * y_plane + (y_frame * height.outputs + y_row) * width.outputs];
          const double* const from = &x[(first + term / taps) * x_plane +
                                        (x_frame * height.inputs + x_row) * width.inputs];
          width.slide(tap % width.taps, [=](std::int64_t output, std::int64_t at) {
            to[output] += factor * from[at];
          });
        });
      });
    }
  }
  return y;
}

class Convolutions : public DeviceTest {
 protected:
  void SetUp() override { manual_seed(0); }

  static Tensor whole(const Shape& shape) { return floor(rand(shape) * 5) - 2; }

  static Tensor replayed(const std::function<Tensor()>& body) {
    Tensor result;
    capture(device(), [&] { result = body(); }).replay();
    return result;
  }

  // Eagerly on a row-major x, and in a graph with a bias, a residual and a ReLU.
  static void expect_plain_sums(std::initializer_list<Layer> layers) {
    for (const Layer& layer : layers) {
      SCOPED_TRACE(to_string(layer.x) + " by " + to_string(layer.weight));
      const Tensor x = whole(layer.x);
      const Tensor weight = whole(layer.weight);
      const Tensor bias = whole({layer.weight[0]});
      const std::vector<double> sums = convolve_plainly(layer, x, weight);
      const Tensor residual = whole(layer(x, weight).shape());
      const std::vector<double> biases = doubles_of(bias);
      std::vector<double> finished = doubles_of(residual);
      const std::size_t plane = sums.size() / layer.x[0] / biases.size();
      for (std::size_t i = 0; i < sums.size(); ++i) {
        finished[i] = std::max(sums[i] + biases[i / plane % biases.size()] + finished[i], 0.0);
      }

      for (const DType dtype : kImageTypes) {
        // A backend that declines epilogues rounds before it adds, and bfloat16 ends at 256.
        if (dtype == DType::bfloat16 && std::ranges::max(sums) - std::ranges::min(sums) > 256 &&
            GetParam().starts_with("standin")) {
          continue;
        }
        const auto placed = [&](const Tensor& values) { return values.to(device(), dtype); };
        const Tensor filters = placed(weight).freeze();
        const Tensor shifts = placed(bias).freeze();
        const Tensor image = with_channels_last(placed(x));
        const Tensor addend = with_channels_last(placed(residual));
        EXPECT_TRUE(is_within(layer(placed(x), placed(weight)), sums, 0));
        EXPECT_TRUE(is_within(
            replayed([&] { return relu(layer(image, filters, shifts) + addend); }), finished, 0));
      }
    }
  }
};
TENON_TEST_ON_DEVICES(Convolutions);

TEST_P(Convolutions, DepthwiseWithEachCommonWindow) {
  for (const std::int64_t taps : {3, 5, 7}) {
    for (const std::int64_t stride : {1, 2}) {
      expect_plain_sums({{{2, 58, 15, 9}, {58, 1, taps, taps}, {stride}, {taps / 2}},
                         {{1, 136, 7, 7}, {136, 1, taps, taps}, {stride}, {taps / 2}}});
    }
  }
}

// These have work enough for each length of run.
TEST_P(Convolutions, DepthwiseOnLargeImages) {
  expect_plain_sums({{{5, 72, 57, 55}, {72, 1, 3, 3}, {1}, {1}},
                     {{3, 76, 110, 41}, {76, 1, 1, 15}, {1}, {0, 7}},
                     {{9, 40, 110, 54}, {40, 1, 2, 5}, {1, 2}, {1, 2}},
                     {{4, 100, 41, 39}, {100, 1, 3, 3}, {1}, {2}, {2}}});
}

TEST_P(Convolutions, DepthwiseWithOtherWindows) {
  expect_plain_sums({{{2, 24, 150}, {24, 1, 31}, {1}, {15}},
                     {{1, 19, 100}, {19, 1, 3}, {1}, {9}, {9}},
                     {{1, 16, 33, 20}, {16, 1, 3, 3}, {1}, {24, 12}, {24, 12}},
                     {{2, 12, 30, 31}, {12, 1, 3, 4}, {2, 3}, {1, 2}, {3, 2}},
                     {{1, 8, 20, 20}, {8, 1, 31, 31}, {1}, {15}},
                     {{1, 8, 70, 70}, {8, 1, 61, 61}},
                     {{1, 20, 17, 17}, {20, 1, 4, 4}, {4}},
                     {{3, 5, 6, 5}, {5, 1, 1, 1}},
                     {{3, 1, 9, 9}, {1, 1, 2, 2}, {1}, {3}},
                     {{2, 32, 7, 7}, {32, 1, 7, 7}}});
}

TEST_P(Convolutions, NarrowGroups) {
  for (const std::int64_t width : {2, 3, 4, 8, 16, 24, 32}) {
    expect_plain_sums({{{2, 7 * width, 9, 13}, {7 * width, width, 3, 3}, {1}, {1}},
                       {{1, 5 * width, 14, 11}, {5 * width, width, 3, 3}, {2}, {1}}});
  }
  expect_plain_sums({{{2, 20, 10, 10}, {40, 1, 3, 3}, {1}, {1}},
                     {{1, 6, 12, 10}, {18, 1, 5, 5}, {2}, {2}},
                     {{1, 32, 11, 11}, {8, 4, 3, 3}, {1}, {2}, {2}},
                     {{2, 60, 8, 8}, {150, 20, 1, 1}},
                     {{1, 64, 70}, {64, 16, 41}, {4}, {20}},
                     {{1, 96, 49}, {96, 48, 128}, {1}, {64}},
                     {{3, 72, 57, 41}, {72, 4, 3, 1}, {1}, {1, 0}}});
}

TEST_P(Convolutions, WideGroupsOfOddWidths) {
  expect_plain_sums({{{2, 136, 7, 9}, {544, 34, 1, 1}},
                     {{1, 202, 14, 14}, {806, 101, 1, 1}},
                     {{2, 74, 9, 8}, {150, 37, 3, 3}, {2}, {1}}});
}

TEST_P(Convolutions, FewOutputsOrInputs) {
  expect_plain_sums({{{1, 64, 37, 45}, {3, 64, 3, 3}, {1}, {1}},
                     {{1, 8, 300, 301}, {3, 8, 1, 3}, {1}, {0, 1}},
                     {{2, 30, 999}, {1, 30, 7}, {1}, {9}, {3}},
                     {{2, 1, 403}, {40, 1, 10}, {5}},
                     {{2, 3, 21, 19}, {24, 3, 3, 3}, {1}, {1}},
                     {{9, 4, 90, 70}, {37, 4, 3, 2}, {1, 2}, {2, 3}, {2, 3}},
                     {{2, 3, 21, 19}, {64, 3, 7, 7}, {2}, {3}},
                     {{2, 3, 21, 19}, {16, 3, 3, 3}, {2}, {1}},
                     {{2, 3, 28, 42}, {40, 3, 14, 14}, {14}},
                     {{2, 3, 28, 20}, {96, 3, 4, 4}, {4}},
                     {{3, 58, 14, 14}, {58, 58, 1, 1}},
                     {{1, 116, 14, 14}, {21, 116, 1, 1}},
                     {{5, 4, 1, 1}, {96, 4, 1, 1}},
                     {{1, 10, 1, 1}, {6, 10, 1, 1}}});
}

TEST_P(Convolutions, Volumes) {
  expect_plain_sums({{{2, 16, 5, 6, 7}, {24, 16, 3, 3, 3}, {1}, {1}},
                     {{1, 3, 6, 12, 12}, {32, 3, 3, 7, 7}, {1, 2, 2}, {1, 3, 3}},
                     {{2, 8, 7, 4, 5}, {20, 8, 3, 1, 1}, {2, 1, 1}, {1, 0, 0}},
                     {{2, 8, 3, 6, 5}, {20, 8, 1, 3, 3}, {1}, {0, 1, 1}},
                     {{1, 12, 8, 5, 5}, {12, 1, 3, 3, 3}, {2}, {3, 1, 1}, {2, 1, 1}},
                     {{1, 8, 1, 4, 4}, {6, 4, 5, 2, 2}, {1}, {2, 0, 0}},
                     {{1, 2, 11, 4, 4}, {3, 2, 9, 2, 2}}});
}

TEST_P(Convolutions, ReadAndWriteSlicesOfChannels) {
  const Layer layers[] = {{{2, 20, 9, 8}, {20, 1, 3, 3}, {1}, {1}},
                          {{2, 32, 9, 8}, {32, 4, 3, 3}, {1}, {1}},
                          {{2, 20, 9, 8}, {40, 20, 1, 1}},
                          {{1, 512, 3, 4}, {40, 512, 3, 3}, {1}, {1}}};
  for (const Layer& layer : layers) {
    const Tensor x = whole(layer.x);
    const Tensor weight = whole(layer.weight);
    const std::vector<double> sums = convolve_plainly(layer, x, weight);
    for (const DType dtype : {DType::float16, DType::float32}) {
      for (const std::int64_t offset : {0, 3, 4}) {
        const Tensor image = as_channel_slice(x.to(device(), dtype), offset, 520);
        const Tensor filters = weight.to(device(), dtype).freeze();
        const Tensor y = as_channel_slice(zeros_like(layer(image, filters)), offset, 48);
        capture(device(), [&] { y.copy_from(layer(image, filters)); }).replay();
        EXPECT_TRUE(is_within(y, sums, 0)) << to_string(layer.weight) << " from " << offset;
      }
    }
  }
}

TEST_P(Convolutions, KeepInfinitiesAndNansInTheirOwnGroupsAndWindows) {
  const Layer layers[] = {
      {{1, 24, 9, 9}, {24, 1, 5, 5}, {1}, {2}}, {{1, 24, 9, 9}, {24, 4, 3, 3}, {1}, {1}},
      {{1, 24, 9, 9}, {48, 1, 3, 3}, {2}, {1}}, {{1, 24, 9, 9}, {3, 24, 3, 3}, {1}, {1}},
      {{1, 3, 9, 9}, {24, 3, 3, 3}, {2}, {1}},  {{1, 3, 9, 9}, {24, 3, 5, 5}, {2}, {2}}};
  for (const Layer& layer : layers) {
    const Tensor x = whole(layer.x);
    x[0][1][2][2].fill(kInfinity);
    x[0][-1][7][6].fill(kNan);
    const Tensor weight = abs(whole(layer.weight)) + 1;
    for (const DType dtype : kImageTypes) {
      EXPECT_TRUE(is_within(layer(x.to(device(), dtype), weight.to(device(), dtype)),
                            convolve_plainly(layer, x, weight), 0))
          << to_string(layer.weight);
    }
  }
}

// Padding counts as zeros, even for the kernels that skip it.
TEST_P(Convolutions, GiveNanWhereAnInfiniteWeightMeetsPadding) {
  const Layer layers[] = {{{2, 8, 4, 8}, {8, 1, 3, 3}, {1}, {1}},
                          {{2, 12, 5, 5}, {12, 3, 3, 3}, {2}, {1}},
                          {{1, 16, 12, 12}, {16, 16, 3, 3}, {1}, {1}},
                          {{2, 64, 6, 6}, {5, 64, 3, 3}, {1}, {4}, {4}},
                          {{2, 64, 6, 6}, {5, 64, 3, 3}, {1}, {6}, {6}}};
  for (const Layer& layer : layers) {
    const Tensor x = abs(whole(layer.x)) + 1;
    const Tensor weight = whole(layer.weight);
    weight[1][0][1][0].fill(kInfinity);
    weight[-1][-1][2][2].fill(kNan);
    const std::int64_t margin = layer.padding[0];
    const Tensor padded =
        zeros({x.size(0), x.size(1), x.size(2) + 2 * margin, x.size(3) + 2 * margin});
    padded.narrow(2, margin, x.size(2)).narrow(3, margin, x.size(3)).copy_from(x);
    const std::vector<double> sums = convolve_plainly(
        {padded.shape(), layer.weight, layer.stride, {0}, layer.dilation}, padded, weight);
    for (const DType dtype : {DType::float16, DType::float32, DType::float64}) {
      EXPECT_TRUE(is_within(layer(x.to(device(), dtype), weight.to(device(), dtype)), sums, 0))
          << to_string(layer.weight) << " padded by " << margin;
    }
  }
}

// TF32 alone would be off by 1e-3.
TEST_P(Convolutions, KeepAllOfFloat32) {
  const Layer layers[] = {{{2, 32, 12, 12}, {32, 1, 7, 7}, {1}, {3}},
                          {{2, 32, 12, 12}, {32, 4, 3, 3}, {1}, {1}},
                          {{2, 64, 12, 12}, {64, 32, 3, 3}, {1}, {1}}};
  for (const Layer& layer : layers) {
    const Tensor x = randn(layer.x);
    const Tensor weight = randn(layer.weight) / std::sqrt(count_of(layer.weight) / layer.weight[0]);
    const Tensor sums = tensor(convolve_plainly(layer, x, weight));
    const Tensor image = x.to(device());
    const Tensor filters = weight.to(device()).freeze();
    for (const auto activate : {silu, gelu, gelu_tanh, hardswish}) {
      EXPECT_TRUE(is_within(replayed([&] { return activate(layer(image, filters)); }),
                            doubles_of(activate(sums)), 4e-6));
    }
  }
}

}  // namespace
}  // namespace tenon::test
