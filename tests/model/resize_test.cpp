// Resize and Upsample, where PyTorch and ONNX Runtime differ from ONNX's reference code.
#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

class Resizing : public ModelTest {
 protected:
  static Tensor by_scales(const Tensor& x, const std::vector<float>& scales,
                          const Messages& attributes) {
    return run("Resize", 19, {x, {}, tensor(scales)}, attributes);
  }

  static Message mode(const char* name) { return attribute("mode", name); }
  static Message coordinates(const char* name) {
    return attribute("coordinate_transformation_mode", name);
  }
};
TENON_TEST_ON_DEVICES(Resizing);

TEST_P(Resizing, AlignedCornersMeetWhateverTheScale) {
  for (const char* name : {"nearest", "linear", "cubic"}) {
    const Tensor y = by_scales(counting({7}), {0.5}, {mode(name), coordinates("align_corners")});
    EXPECT_TRUE(is_close(y, tensor<float>({1, 4, 7}), 1e-6)) << name;
  }
  const Tensor larger =
      by_scales(counting({3}), {1.9F}, {mode("linear"), coordinates("align_corners")});
  EXPECT_TRUE(is_close(larger, tensor<float>({1, 1.5, 2, 2.5, 3}), 1e-6));
}

TEST_P(Resizing, ScalesThatKeepEverySizeChangeNothing) {
  const Tensor x = counting({4, 6});
  for (const char* name : {"nearest", "linear", "cubic"}) {
    for (const char* transformation : {"half_pixel", "half_pixel_symmetric", "asymmetric"}) {
      const Tensor y = by_scales(x, {1.2F, 1.15F}, {mode(name), coordinates(transformation)});
      EXPECT_TRUE(is_close(y, x)) << name << ", " << transformation;
    }
  }
  EXPECT_TRUE(is_close(run("Upsample", 9, {x, tensor<float>({1.2F, 1.15F})}), x));
}

TEST_P(Resizing, BesideASizeThatChangesOnlyAntialiasingSkipsSuchAScale) {
  const Tensor x = counting({1, 3});
  Messages attributes{mode("linear"), coordinates("asymmetric")};
  EXPECT_TRUE(
      is_close(by_scales(x, {2, 1.25}, attributes)[0], tensor<float>({1, 1.8F, 2.6F}), 1e-6));
  attributes.push_back(attribute("antialias", 1));
  EXPECT_TRUE(holds(by_scales(x, {2, 1.25}, attributes), {1, 2, 3, 1, 2, 3}));
}

TEST_P(Resizing, ACropResamplesThoughTheSizeStays) {
  const Tensor y = run("Resize", 19, {counting({3}), tensor<float>({0, 0.5}), {}, int64s({3})},
                       {mode("linear"), coordinates("tf_crop_and_resize")});
  EXPECT_TRUE(holds(y, {1, 1.5, 2}));
}

TEST_P(Resizing, NearestIsNotMisledByTheLastBitOfAScale) {
  const Tensor thirds = by_scales(counting({9}), {1.0F / 3}, {attribute("nearest_mode", "floor")});
  EXPECT_TRUE(holds(thirds, {2, 5, 8}));
  // The last source is 14.5.
  const Tensor ties =
      by_scales(counting({17}), {0.3F}, {attribute("nearest_mode", "round_prefer_ceil")});
  EXPECT_TRUE(holds(ties, {2, 6, 9, 12, 16}));
}

TEST_P(Resizing, WithNoNearestModeShrinkingRoundsUp) {
  const Tensor x = counting({4});
  EXPECT_TRUE(holds(run("Resize", 10, {x, tensor<float>({0.6F})}), {1, 3}));
  EXPECT_TRUE(holds(run("Resize", 10, {x, tensor<float>({1.5})}), {1, 1, 2, 3, 3, 4}));
  const Messages unset{attribute("nearest_mode", ""), coordinates("asymmetric")};
  EXPECT_TRUE(holds(by_scales(x, {0.6F}, unset), {1, 3}));
}

TEST_P(Resizing, UpsampleOnceHadItsScalesInAnAttribute) {
  const Message scales = reals_attribute("scales", {1, 2});
  EXPECT_TRUE(holds(run("Upsample", 7, {counting({1, 2})}, {scales}), {1, 1, 2, 2}));
  EXPECT_TRUE(
      holds(run("Upsample", 8, {counting({1, 2})}, {scales, mode("linear")}), {1, 1.5, 2, 2}));
}

// PyTorch multiplies in float32, where 27 * (58 / 54) falls just short of 29.
TEST_P(Resizing, InterpolatePicksTheElementsThatPyTorchDoes) {
  const Tensor y = interpolate(counting({1, 1, 58}).to(device()), {54});
  EXPECT_TRUE(holds(y.flatten().slice(0, 26, 29), {28, 29, 31}));
}

}  // namespace
}  // namespace tenon::test
