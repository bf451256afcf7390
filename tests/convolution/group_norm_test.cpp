// Group normalisation against plain loops in each layout, and what the optimiser makes of it.
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/convolution/images.hpp"
#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

constexpr double kEpsilon = 1e-5;

// As float64 on the CPU.
Tensor standardize_plainly(const Tensor& x, std::int64_t groups) {
  std::vector<double> values = doubles_of(x);
  const std::size_t length = values.size() / x.size(0) / groups;
  for (std::size_t first = 0; first < values.size(); first += length) {
    double* const group = &values[first];
    double mean = 0;
    double variance = 0;
    for (std::size_t i = 0; i < length; ++i) {
      mean += group[i];
    }
    mean /= length;
    for (std::size_t i = 0; i < length; ++i) {
      variance += (group[i] - mean) * (group[i] - mean) / length;
    }
    for (std::size_t i = 0; i < length; ++i) {
      group[i] = (group[i] - mean) / std::sqrt(variance + kEpsilon);
    }
  }
  return tensor(values, x.shape());
}

// Values for each channel, or for each channel of each image, ready to broadcast against x.
Tensor along_channels(Tensor values, const Tensor& x) {
  for (std::size_t dim = 2; dim < x.shape().size(); ++dim) {
    values = values.unsqueeze(-1);
  }
  return values;
}

Tensor exact(const Tensor& x) {
  return x.cpu().to(DType::float64);
}

std::size_t count_in(const std::string& text, const std::string& word) {
  std::size_t count = 0;
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    ++count;
  }
  return count;
}

class GroupNorm : public ModelTest {
 protected:
  void SetUp() override { manual_seed(0); }

  static Tensor normal(const Shape& shape, DType dtype = DType::float32) {
    return randn(shape).to(device(), dtype);
  }

  // The stand-in spells the node out.
  static bool has_kernel() { return !GetParam().starts_with("standin"); }

  // Also checks a replay against the eager result.
  static Graph optimise(const std::function<Tensor()>& body) {
    Tensor result;
    Graph graph = capture(device(), [&] { result = body(); });
    graph.replay();
    EXPECT_TRUE(is_close(result, body(), 1e-5)) << graph.plan();
    return graph;
  }
};
TENON_TEST_ON_DEVICES(GroupNorm);

TEST_P(GroupNorm, AgreesWithPlainLoopsInEachLayout) {
  const struct {
    Shape shape;
    std::int64_t groups;
  } cases[] = {{{2, 320, 8, 8}, 32}, {{1, 60, 70, 66}, 6}, {{1, 34, 9001}, 34},
               {{3, 7, 5, 3}, 7},    {{1, 18, 50, 91}, 2}, {{2, 1, 40000}, 1},
               {{1, 1100, 4}, 1},    {{1, 1100, 3}, 1},    {{2, 2100, 2}, 700},
               {{300, 12}, 3},       {{1, 8, 3, 4, 5}, 2}, {{1, 512, 300}, 1}};
  for (const auto& [shape, groups] : cases) {
    for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
      const std::int64_t channels = shape[1];
      const Tensor noise = normal(shape, dtype);
      const Tensor x = noise + along_channels(normal({shape[0], channels}, dtype), noise) * 2;
      const Tensor weight = normal({channels}, dtype);
      const Tensor bias = normal({channels}, dtype);
      const std::vector<double> wanted =
          doubles_of(standardize_plainly(x, groups) * along_channels(exact(weight), x) +
                     along_channels(exact(bias), x));
      const double slack = 64 * working_epsilon(dtype) * (dtype == DType::float64 ? 16 : 1);
      for (const Tensor& image : {x, with_channels_last(x), as_channel_slice(x, 1, channels + 4)}) {
        EXPECT_TRUE(is_within(group_norm(image, groups, weight, bias, kEpsilon), wanted, slack))
            << "with strides " << to_string(image.strides());
      }
    }
  }
}

// A mean of squares less the square of the mean would keep no digit of this variance.
TEST_P(GroupNorm, IsStableFarFromZero) {
  for (const Shape& shape : {Shape{1, 8, 100, 200}, Shape{2, 8, 6, 6}}) {
    const Tensor x = normal(shape) + 10000;
    for (const Tensor& image : {x, with_channels_last(x)}) {
      EXPECT_TRUE(is_within(group_norm(image, 2), doubles_of(standardize_plainly(x, 2)), 2e-3));
    }
  }
}

TEST_P(GroupNorm, ConfinesWhatIsNotFiniteToItsGroup) {
  for (const Shape& shape : {Shape{2, 12, 9000}, Shape{2, 12, 20}}) {
    const Tensor x = normal(shape);
    x[0][4][7].fill(kNan);
    x[1][9][0].fill(kInfinity);
    for (const Tensor& image : {x, with_channels_last(x)}) {
      EXPECT_TRUE(is_within(group_norm(image, 4), doubles_of(standardize_plainly(x, 4)), 1e-5));
    }
  }
}

TEST_P(GroupNorm, TakesOverComputedTermsAndEachActivation) {
  const std::function<Tensor(const Tensor&)> activations[] = {
      relu, silu, gelu, gelu_tanh, [](const Tensor& x) { return leaky_relu(x, 0.2); }};
  const Tensor x = normal({2, 12, 40});
  const Tensor weight = normal({12});
  const Tensor bias = normal({12});
  const Tensor style = normal({2, 24, 1});
  for (const auto& activate : activations) {
    const Graph graph = optimise([&] {
      return activate(style.narrow(1, 0, 12) * group_norm(x, 3, weight, bias) +
                      style.narrow(1, 12, 12));
    });
    if (!has_kernel()) continue;
    EXPECT_EQ(graph.kernel_count(), 1) << graph.plan();
  }
}

TEST_P(GroupNorm, LeavesAloneWhatItCannotTakeOver) {
  const Tensor x = normal({2, 12, 40});
  const Tensor channels = normal({12, 1});
  const Tensor places = normal({40});
  optimise([&] { return group_norm(x, 3) * places; });
  optimise([&] { return relu(group_norm(x, 3)) * channels; });
  optimise([&] { return ((group_norm(x, 3) + channels) * channels + channels) * channels; });
  optimise([&] { return group_norm(x, 3) * channels + group_norm(x, 3).narrow(2, 0, 1); });
  optimise([&] {
    const Tensor y = group_norm(x, 3);
    return y * y.narrow(2, 0, 1);
  });
  // These weights are not ones, so the view does not hide a plain group normalisation.
  const Tensor weight = normal({3}).freeze();
  optimise([&] { return group_norm(x.view({2, 3, 160}), 3, weight).view({2, 12, 40}) * channels; });
}

TEST_P(GroupNorm, IsFoundInASpeltOutAdaptiveInstanceNorm) {
  const Tensor x = normal({2, 12, 40});
  const Tensor scale = normal({2, 12, 1});
  const Tensor shift = normal({2, 12, 1});
  const Graph graph = optimise([&] {
    const Tensor centred = x - x.mean(-1, true);
    return scale * (centred / sqrt((centred * centred).mean(-1, true) + kEpsilon)) + shift;
  });
  if (!has_kernel()) return;
  EXPECT_EQ(graph.kernel_count(), 1) << graph.plan();
}

TEST_P(GroupNorm, AsPyTorchExportsItNeedsNoTransposeBetweenConvolutions) {
  constexpr std::int64_t kChannels = 32;
  constexpr std::int64_t kGroups = 4;
  const Tensor filters = randn({kChannels, kChannels, 1, 1});
  const Tensor scale = randn({kChannels, 1, 1});
  const Tensor shift = randn({kChannels, 1, 1});
  const GraphSpec spec{
      .inputs = {port("x", DType::float32, {"batch", "32", "height", "width"})},
      .outputs = {untyped("y")},
      .nodes = {node("Conv", {"x", "filters"}, {"image"}),
                node("Reshape", {"image", "by_groups"}, {"grouped"}),
                node("InstanceNormalization", {"grouped", "ones", "zeros"}, {"standard"}),
                node("Shape", {"image"}, {"shape"}),
                node("Reshape", {"standard", "shape"}, {"back"}),
                node("Mul", {"back", "scale"}, {"scaled"}), node("Add", {"scaled", "shift"}, {"z"}),
                node("Sigmoid", {"z"}, {"gate"}), node("Mul", {"z", "gate"}, {"active"}),
                node("Conv", {"active", "filters"}, {"y"})},
      .weights = {weight("filters", filters), weight("by_groups", int64s({0, kGroups, -1})),
                  weight("ones", ones({kGroups})), weight("zeros", zeros({kGroups})),
                  weight("scale", scale), weight("shift", shift)}};
  const Model model = load(spec);
  for (const Shape& shape : {Shape{1, kChannels, 6, 5}, Shape{2, kChannels, 7, 9},
                             Shape{3, kChannels, 40, 50}, Shape{2, kChannels, 4, 3}}) {
    const Tensor x = normal(shape);
    const Tensor standard = standardize_plainly(conv2d(exact(x), exact(filters)), kGroups);
    const Tensor wanted = conv2d(silu(standard * exact(scale) + exact(shift)), exact(filters));
    EXPECT_TRUE(is_close(model.run({x}).at(0).cpu(), wanted.to(DType::float32), 1e-5));
  }
  if (!has_kernel()) return;

  // Only the model's own input and output change their layout.
  const Tensor x = normal({2, kChannels, 8, 8});
  Tensor y;
  const Graph graph = capture(device(), [&] { y = model.run({x}).at(0); });
  EXPECT_EQ(count_in(graph.plan(), "group_normalize+silu"), 1) << graph.plan();
  EXPECT_EQ(graph.kernel_count(), 5) << graph.plan();
}

}  // namespace
}  // namespace tenon::test
