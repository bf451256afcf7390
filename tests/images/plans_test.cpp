// Between convolutions, images keep their layout and their type; and sizes may vary.
#include <cstdint>
#include <string>
#include <vector>

#include "tests/images/fixture.hpp"

namespace tenon::test {
namespace {

class ImagePlans : public ImageTest {
 protected:
  // `middle` takes "a" to "b", between two convolutions of 16 channels.
  static GraphSpec between_convolutions(Messages middle, std::int64_t channels) {
    middle.insert(middle.begin(), node("Conv", {"x", "first"}, {"a"}));
    middle.push_back(node("Conv", {"b", "last"}, {"y"}));
    return {{untyped("x")},
            {untyped("y")},
            middle,
            {weight("first", randn({16, 16, 1, 1}, {}, Generator(1)) / 4),
             weight("last", randn({16, channels, 1, 1}, {}, Generator(2)) / 4),
             weight("double", tensor<float>({1, 1, 2, 2}))}};
  }

  // The lines of the plan that hold the word.
  static std::ptrdiff_t count_in_plan(const Model& model, const Tensor& x,
                                      const std::string& word) {
    Tensor y;
    const std::string plan = capture(device(), [&] { y = model.run({x}).at(0); }).plan();
    std::ptrdiff_t count = 0;
    for (auto at = plan.find(word); at != std::string::npos;
         at = plan.find(word, plan.find('\n', at))) {
      ++count;
    }
    return count;
  }
};
TENON_TEST_ON_DEVICES(ImagePlans);

TEST_P(ImagePlans, ImagesKeepTheirLayoutAndTypeBetweenConvolutions) {
  if (spells_out()) GTEST_SKIP() << "the backend may spell the nodes out";
  const Message linear = attribute("mode", "linear");
  const Messages halving{attribute("kernel_shape", Shape{2, 2}), attribute("strides", Shape{2, 2})};
  const GraphSpec u_net = between_convolutions(
      {node("MaxPool", {"a"}, {"small", "places"}, halving), node("Tanh", {"small"}, {"active"}),
       node("Resize", {"active", "", "double"}, {"large"}, {linear}),
       node("Concat", {"a", "large"}, {"b"}, {attribute("axis", 1)})},
      32);
  const Tensor x = input({2, 16, 12, 12});
  const Message plain = model_file(between_convolutions({node("Tanh", {"a"}, {"b"})}, 16));
  const Tensor wanted = load(u_net).run({x}).at(0);
  for (const Precision precision : {Precision::model, Precision::f16}) {
    const Model model = from_file(model_file(u_net), {device(), precision});
    EXPECT_TRUE(is_close(model.run({x}).at(0), wanted, 1e-2));
    if (precision == Precision::f16 && GetParam() != "cuda") continue;  // Others convert anyway.
    const Model baseline = from_file(plain, {device(), precision});
    EXPECT_EQ(count_in_plan(model, x, " copy "), count_in_plan(baseline, x, " copy "));
    EXPECT_EQ(count_in_plan(model, x, " convert "), count_in_plan(baseline, x, " convert "));
  }
}

TEST_P(ImagePlans, ConvolutionsWriteIntoAConcatenationThatOnlyAPoolReads) {
  const GraphSpec inception = between_convolutions(
      {node("Conv", {"a", "first"}, {"left"}), node("Conv", {"left", "first"}, {"right"}),
       node("Concat", {"left", "right"}, {"both"}, {attribute("axis", 1)}),
       node("MaxPool", {"both"}, {"b"}, {attribute("kernel_shape", Shape{3, 3})})},
      32);
  const Tensor x = input({2, 16, 12, 12});
  const Model baseline = load(between_convolutions({node("Tanh", {"a"}, {"b"})}, 16));
  EXPECT_EQ(count_in_plan(load(inception), x, " copy "), count_in_plan(baseline, x, " copy "));
}

TEST_P(ImagePlans, OneProgramIsRightAtEverySize) {
  const Messages window{attribute("kernel_shape", Shape{7, 7}),
                        attribute("pads", Shape{3, 3, 3, 3})};
  const Messages doubling{attribute("strides", Shape{2, 2}), attribute("pads", Shape{1, 1, 1, 1})};
  GraphSpec graph = between_convolutions(
      {node("Shape", {"a"}, {"sizes"}), node("ConvTranspose", {"a", "taps"}, {"large"}, doubling),
       node("Resize", {"large", "", "", "sizes"}, {"small"},
            {attribute("mode", "cubic"), attribute("antialias", 1)}),
       node("MaxPool", {"small"}, {"grown"}, window), node("Conv", {"x", "flow"}, {"moves"}),
       node("Transpose", {"moves"}, {"grid"}, {attribute("perm", to_channels_last(4))}),
       node("GridSample", {"grown", "grid"}, {"b"})},
      16);
  graph.weights.push_back(weight("taps", randn({16, 16, 3, 3}, {}, Generator(3)) / 8));
  graph.weights.push_back(weight("flow", randn({2, 16, 1, 1}, {}, Generator(4)) / 4));
  const Model model = load(graph, kImageOpset);
  for (std::int64_t size = 8; size < 16; ++size) {
    const Tensor x = input({2, 16, size, 40 - size});
    const Tensor wanted = from_file(model_file(graph, kImageOpset)).run({x.cpu()}).at(0);
    EXPECT_TRUE(is_close(model.run({x}).at(0).cpu(), wanted, 1e-4)) << size;
  }
}

}  // namespace
}  // namespace tenon::test
