// Attention's kernels beside the spelt-out form: wide heads, accuracy, and masks that hide keys.
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();
constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
constexpr double kLowestFloat = std::numeric_limits<float>::lowest();

struct Factors {
  Tensor q, k, v;
};

class AttentionKernels : public ModelTest {
 protected:
  static constexpr std::int64_t kLength = 450;

  void SetUp() override { manual_seed(0); }

  static Factors draw(const Shape& shape, DType dtype, std::int64_t keys) {
    const auto rows = [&](std::int64_t count) {
      return randn({shape[0], shape[1], count, shape[3]}).to(device(), dtype);
    };
    return {rows(shape[2]), rows(keys), rows(keys)};
  }

  // A GPU skips keys only if it has more blocks than multiprocessors.
  static Factors draw_long(DType dtype) {
    return draw({2, GetParam() == "cuda" ? 20 : 1, kLength, 64}, dtype, kLength);
  }

  // Causal, with the second sequence's keys before `first` and from `end` on as padding.
  static Tensor causal_mask(double hiding, std::int64_t first = 0, std::int64_t end = kLength) {
    const Tensor keys = arange(kLength);
    const Tensor is_real = stack({keys >= 0, logical_and(keys >= first, keys < end)});
    const Tensor is_seen = logical_and(keys <= keys.unsqueeze(1), is_real.view({2, 1, 1, kLength}));
    return where(is_seen, zeros({}), full({}, hiding)).to(device());
  }

  static Tensor spelt_out(const Factors& x, const Tensor& mask, DType dtype) {
    Tensor scores = matmul(x.q.to(dtype), x.k.to(dtype).transpose(-1, -2)) / std::sqrt(x.q.size(3));
    if (mask.defined()) scores = scores + mask.to(dtype);
    const Tensor weights = where(scores.amax({-1}, true) == -kEndless, 0, softmax(scores));
    return matmul(weights, x.v.to(dtype));
  }

  static testing::AssertionResult agrees(const Factors& x, const Tensor& mask = {},
                                         DType reference = DType::float32,
                                         double float32_tolerance = 4e-6) {
    const DType dtype = x.q.dtype();
    const double tolerance = dtype == DType::float32   ? float32_tolerance
                             : dtype == DType::float16 ? 2e-3
                                                       : 1.6e-2;
    return is_close(scaled_dot_product_attention(x.q, x.k, x.v, mask).to(reference),
                    spelt_out(x, mask, reference), tolerance);
  }

  // Sets one element of a row, in the first head of the first sequence.
  static void plant(const Tensor& x, std::int64_t row, double value) {
    x.select(0, 0).select(0, 0).select(0, row).select(0, 3).copy_from(full({}, value));
  }
};
TENON_TEST_ON_DEVICES(AttentionKernels);

TEST_P(AttentionKernels, TakeWideAndOddHeads) {
  const std::int64_t many = GetParam() == "cuda" ? 30 : 1;
  for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
    for (const std::int64_t width : {10, 40, 80, 128, 160, 256, 512}) {
      for (const Shape& sizes : {Shape{2, 1, 700}, {2, 33, 100}, {many, 130, 97}, {many, 49, 49}}) {
        const Factors x =
            draw({sizes[0] == many && sizes[1] < 64 ? 3 : 1, sizes[0], sizes[1], width}, dtype,
                 sizes[2]);
        const Tensor bias = randn({sizes[0], sizes[1], sizes[2]}).to(device());
        EXPECT_TRUE(agrees(x, width % 32 == 0 ? Tensor() : bias))
            << dtype << ' ' << width << ' ' << shape_name(sizes);
      }
    }
  }
}

// Positive values would show a bias in the sums, such as that of the tensor cores' truncation.
TEST_P(AttentionKernels, KeepFloat32sAccuracyOverManyKeys) {
  Factors x = draw({1, 1, 70, 128}, DType::float32, 9000);
  x.v = x.v + 4;
  EXPECT_TRUE(agrees(x, {}, DType::float64, 2e-6));
}

TEST_P(AttentionKernels, KeepInfinitiesInFloat32) {
  const Factors x = draw({1, 1, 70, 64}, DType::float32, 100);
  plant(x.v, 5, kEndless);
  EXPECT_TRUE(agrees(x));
  plant(x.v, 5, 1);
  plant(x.k, 7, -kEndless);  // Its score is minus infinity for half of the queries.
  EXPECT_TRUE(agrees(x));
}

TEST_P(AttentionKernels, GiveWhatACausalMaskGivesSpeltOut) {
  for (const DType dtype : {DType::float32, DType::float16}) {
    const Factors x = draw_long(dtype);
    for (const double hiding : {-kEndless, kLowestFloat}) {
      EXPECT_TRUE(agrees(x, causal_mask(hiding, 0, 140))) << dtype << ' ' << hiding;
      // The first rows of the second sequence see no key.
      EXPECT_TRUE(agrees(x, causal_mask(hiding, 150))) << dtype << ' ' << hiding;
    }
    EXPECT_TRUE(agrees(x, causal_mask(-10000).to(dtype))) << dtype;
  }
}

TEST_P(AttentionKernels, GiveWhatPaddingGivesSpeltOut) {
  const Factors x = draw_long(DType::float32);
  for (const std::int64_t end : {0, 1, 64, 300}) {
    EXPECT_TRUE(agrees(x, causal_mask(kLowestFloat, 0, end).narrow(2, kLength - 1, 1))) << end;
  }
}

TEST_P(AttentionKernels, SkipNoKeyThatWouldHaveAnEffect) {
  for (const DType dtype : {DType::float32, DType::float16}) {
    const Factors spoilt_value = draw_long(dtype);
    plant(spoilt_value.v, kLength - 1, kEndless);
    EXPECT_TRUE(agrees(spoilt_value, causal_mask(-kEndless))) << dtype;

    const Factors spoilt_key = draw_long(dtype);
    plant(spoilt_key.k, kLength - 2, kNotANumber);
    EXPECT_TRUE(agrees(spoilt_key, causal_mask(kLowestFloat))) << dtype;

    // This score outweighs the mask.
    const Factors loud = draw_long(dtype);
    plant(loud.q, 20, 60000);
    plant(loud.k, kLength - 1, 8);
    EXPECT_TRUE(agrees(loud, causal_mask(-10000))) << dtype;
  }
}

TEST_P(AttentionKernels, AreCausalBesideAPaddingMaskInLinearMemory) {
  const Model model =
      load({{untyped("q"), untyped("k"), untyped("v"), untyped("mask")},
            {untyped("y")},
            {node("Attention", {"q", "k", "v", "mask"}, {"y"}, {attribute("is_causal", 1)})}},
           23);
  const Factors x = draw({2, 1, kLength, 32}, DType::float32, kLength);
  const Tensor mask = causal_mask(-kEndless, 70, 400);
  const Tensor is_real = mask.narrow(2, kLength - 1, 1) == 0;
  Tensor y;
  const Graph graph = capture(device(), [&] { y = model.run({x.q, x.k, x.v, is_real}).at(0); });
  graph.replay();
  EXPECT_TRUE(is_close(y, spelt_out(x, mask, DType::float32), 4e-6));
  if (GetParam() == "standin:1") return;  // It spells attention out, in blocks larger than this.
  EXPECT_LT(graph.arena_bytes(), mask.nbytes() / 4);
}

}  // namespace
}  // namespace tenon::test
