// The pooling that ONNX's own cases leave out, or have otherwise than PyTorch and ONNX Runtime.
#include <cmath>

#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

class Pooling : public ModelTest {
 protected:
  static Messages window(const Shape& size, const Shape& strides, Messages others = {}) {
    others.push_back(attribute("kernel_shape", size));
    others.push_back(attribute("strides", strides));
    return others;
  }

  static Tensor pool_regions(const Tensor& x, const std::vector<float>& regions, const Shape& bins,
                             double scale = 1) {
    return run("MaxRoiPool", 9, {x, tensor(regions).reshape({std::ssize(regions) / 5, 5})},
               {attribute("pooled_shape", bins), attribute("spatial_scale", scale)});
  }
};
TENON_TEST_ON_DEVICES(Pooling);

TEST_P(Pooling, AWindowThatOverhangsByLessThanAStrideHasOnePosition) {
  const Tensor x = tensor<float>({3, 4}, {1, 1, 2});
  EXPECT_TRUE(holds(run("AveragePool", 18, {x}, window({4}, {3})), {3.5}));
  EXPECT_TRUE(is_close(run("LpPool", 18, {x}, window({4}, {3})), full({1, 1, 1}, 5.0), 1e-6));
  const std::vector<Tensor> best = run_for(2, "MaxPool", 18, {x}, window({4}, {3}));
  EXPECT_TRUE(holds(best.at(0), {4}));
  EXPECT_TRUE(holds(best.at(1), {1}));
}

TEST_P(Pooling, OnlyTheDimensionThatIsTooSmallRoundsUp) {
  const Tensor y = run("MaxPool", 18, {counting({1, 1, 2, 5})}, window({3, 2}, {3, 2}));
  EXPECT_TRUE(is_close(y, tensor<float>({7, 9}, {1, 1, 1, 2})));
}

TEST_P(Pooling, TheOverhangCountsAsPaddingOnlyBeforeOpset19) {
  const Tensor x = tensor<float>({3, 5}, {1, 1, 2});
  const Messages padded = window({4}, {4}, {attribute("count_include_pad", 1)});
  EXPECT_TRUE(holds(run("AveragePool", 18, {x}, padded), {2}));
  EXPECT_TRUE(holds(run("AveragePool", 19, {x}, padded), {4}));
}

TEST_P(Pooling, ALargerOverhangGivesNothingAndThenAnError) {
  const Tensor x = ones({1, 2, 3});
  for (const char* type : {"AveragePool", "LpPool", "MaxPool"}) {
    EXPECT_EQ(run(type, 18, {x}, window({6}, {2})).shape(), (Shape{1, 2, 0})) << type;
    EXPECT_TRUE(fails([&] { run(type, 18, {x}, window({7}, {2})); }, ErrorCode::invalid_argument,
                      {type, "does not fit"}));
  }
}

TEST_P(Pooling, AnEmptyAutoPadLeavesThePadsInForce) {
  const Tensor x = counting({1, 1, 3});
  const Messages padded{attribute("auto_pad", ""), attribute("pads", Shape{1, 0})};
  EXPECT_TRUE(holds(run("MaxPool", 18, {x}, window({2}, {1}, padded)), {1, 2, 3}));
  EXPECT_TRUE(holds(run("Conv", 18, {x, ones({1, 1, 2})}, padded), {1, 3, 5}));
  EXPECT_TRUE(holds(run("ConvTranspose", 18, {x, ones({1, 1, 2})}, padded), {3, 5, 3}));
}

TEST_P(Pooling, UnpoolingPutsEachMaximumBackWhereItWas) {
  const Tensor x = counting({1, 2, 3, 3});
  const Messages halving = window({2, 2}, {2, 2});
  const std::vector<Tensor> best = run_for(2, "MaxPool", 18, {x}, halving);
  const Tensor y = run("MaxUnpool", 18, {best.at(0), best.at(1), int64s(x.shape())}, halving);
  EXPECT_TRUE(is_close(y, where((x == 5) | (x == 14), x, 0)));
}

TEST_P(Pooling, UnpoolingUndoesCeilModeWhoseInputIsSmallerThanTheWindowsReach) {
  const Tensor y =
      run("MaxUnpool", 18,
          {counting({2, 1, 2}), int64s({1, 2, 3, 5}).view({2, 1, 2}), int64s({2, 1, 3})},
          window({2}, {2}));
  EXPECT_TRUE(holds(y, {0, 1, 2, 3, 0, 4}));
}

TEST_P(Pooling, ARegionIsDividedIntoBinsThatMayOverlap) {
  const Tensor x = counting({2, 1, 4, 4});
  EXPECT_TRUE(holds(pool_regions(x, {0, 0, 0, 3, 3, 1, 1, 0, 3, 1}, {2, 2}),
                    {6, 8, 14, 16, 19, 20, 23, 24}));
  // The corners become (1, 1) and (2, 3), since halves round away from zero.
  EXPECT_TRUE(holds(pool_regions(x * -1, {0, 1, 1, 3, 5}, {1, 2}, 0.5), {-6, -7}));
}

TEST_P(Pooling, ABinOutsideTheImageIsZeroAndABackwardRegionOnePixel) {
  const Tensor x = counting({1, 1, 2, 2}) * -1;
  EXPECT_TRUE(holds(pool_regions(x, {0, -2, 1, 1, 2}, {2, 2}), {0, -3, 0, 0}));
  EXPECT_TRUE(holds(pool_regions(x, {0, 1, 1, 0, 0}, {1, 2}), {-4, -4}));
  EXPECT_EQ(pool_regions(x, {}, {3, 2}).shape(), (Shape{0, 1, 3, 2}));
}

TEST_P(Pooling, ARegionMustBeFiniteAndInAnImageOfTheBatch) {
  const Tensor x = ones({2, 1, 2, 2});
  EXPECT_TRUE(fails(
      [&] {
        pool_regions(x, {2, 0, 0, 1, 1}, {1, 1});
      },
      ErrorCode::out_of_range, {"MaxRoiPool", "index 2"}));
  EXPECT_TRUE(fails(
      [&] {
        pool_regions(x, {0, 0, 0, NAN, 1}, {1, 1});
      },
      ErrorCode::invalid_argument, {"not finite"}));
}

}  // namespace
}  // namespace tenon::test
