// The forms of attention and rotary embedding that exporters write, as the optimiser sees them.
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

class Patterns : public DeviceTest {
 protected:
  // The plan of a graph that has been checked against the eager calls.
  static std::string plan_of(const std::function<Tensor()>& body, double tolerance = 1e-5) {
    Tensor result;
    const Graph graph = capture(device(), [&] { result = body(); });
    graph.replay();
    EXPECT_TRUE(is_close(result, body(), tolerance)) << graph.plan();
    return graph.plan();
  }

  static int count(const std::string& plan, const std::string& kernel) {
    const std::string word = ": " + kernel;
    int found = 0;
    for (auto at = plan.find(word); at != std::string::npos; at = plan.find(word, at + 1)) {
      ++found;
    }
    return found;
  }

  // One stand-in spells attention out again.
  static void expect_attention(int nodes, const std::function<Tensor()>& body) {
    const std::string plan = plan_of(body);
    if (GetParam() == "standin:1") return;
    EXPECT_EQ(count(plan, "attention"), nodes) << plan;
    EXPECT_EQ(count(plan, "softmax"), nodes == 0 ? 1 : 0) << plan;
  }

  static Tensor rotate(const Tensor& x, const Tensor& cosines, const Tensor& sines) {
    const std::int64_t half = x.size(-1) / 2;
    return x * cosines + cat({-x.narrow(-1, half, half), x.narrow(-1, 0, half)}, -1) * sines;
  }
};
TENON_TEST_ON_DEVICES(Patterns);

TEST_P(Patterns, ShiftedWindowsAreAttention) {
  constexpr std::int64_t kWindows = 4, kHeads = 3, kTokens = 49;
  const Tensor bias = input({1, kHeads, kTokens, kTokens}).freeze();
  const Tensor shift = (floor(input({1, kWindows, 1, kTokens, kTokens})) * 100).freeze();
  for (const std::int64_t images : {1, 2, 5}) {
    const Tensor all = input({images * kWindows, kTokens, 3, kHeads, 32}).permute({2, 0, 3, 1, 4});
    // Images, windows and heads cannot be merged, so each of the fewest has a node.
    expect_attention(images < kHeads ? images : kHeads, [&] {
      const Tensor scores = matmul(all.select(0, 0) * 0.2, all.select(0, 1).transpose(-1, -2));
      const Tensor shifted = (scores + bias).view({images, kWindows, kHeads, kTokens, -1}) + shift;
      return matmul(softmax(shifted.view(scores.shape())), all.select(0, 2));
    });
  }
}

TEST_P(Patterns, HeadsThatAreMergedWithTheBatchTakeAMaskForEachSequence) {
  const Tensor x = input({6, 20, 16});
  const Tensor padding = floor(input({2, 1, 1, 20})) * 1e30;
  const Tensor bias = input({3, 20, 20});
  expect_attention(1, [&] {
    const Tensor scores = matmul(x, x.transpose(1, 2)).view({2, 3, 20, 20}) + bias + padding;
    return matmul(softmax(scores.view({6, 20, 20})), x);
  });
}

TEST_P(Patterns, AScaleForEachHeadMovesOnlyIfItIsAnOrdinaryConstant) {
  const Tensor x = input({2, 3, 20, 16});
  const Tensor bias = input({3, 20, 20});
  const auto scaled_by = [&](const Tensor& factors) {
    return [&] { return matmul(softmax(matmul(x, x.transpose(2, 3)) * factors + bias), x); };
  };
  expect_attention(1, scaled_by(floats({0.5, 2, 3}).view({3, 1, 1}).freeze()));
  expect_attention(0, scaled_by(floats({0.5, 2, 1e-30}).view({3, 1, 1}).freeze()));
  expect_attention(0, scaled_by(floats({0.5, 2, 3}).view({3, 1, 1})));
  expect_attention(0, scaled_by(input({20}).freeze()));
}

TEST_P(Patterns, LayersShareAPackedMaskUntilItChanges) {
  const Tensor x = input({2, 3, 40, 16});
  const Tensor terms = input({2, 1, 40, 40});
  const std::string plan = plan_of([&] {
    const Tensor mask = terms * 2;
    Tensor y = x;
    for (int layer = 0; layer < 4; ++layer) {
      if (layer == 2) mask.narrow(3, 0, 9).copy_from(terms.narrow(3, 9, 9));
      y = scaled_dot_product_attention(y, x, x, mask);
    }
    return y;
  });
  if (GetParam() != "cuda") return;
  EXPECT_EQ(count(plan, "pack"), 2) << plan;
}

TEST_P(Patterns, AnAcceleratorRotatesAPromptInOneKernelWithTheSameBits) {
  for (const DType dtype : {DType::float32, DType::float16}) {
    const Tensor x = input({2, 9, 5, 32}, dtype).narrow(2, 1, 3).transpose(1, 2);
    const Tensor cosines = input({9, 32}, dtype);
    const Tensor sines = input({9, 32}, dtype);
    const std::string plan = plan_of([&] { return rotate(x, cosines, sines); }, 0);
    EXPECT_EQ(count(plan, "elementwise") + count(plan, "copy"), device().is_cpu() ? 3 : 1) << plan;
  }
}

TEST_P(Patterns, HalvesThatAreNotJustRotatedKeepTheirValues) {
  const Tensor x = input({4, 9, 32});
  const Tensor y = input({4, 9, 32});
  const auto turned = [&](std::int64_t cut) {
    return cat({-x.narrow(-1, cut, 32 - cut), x.narrow(-1, 0, cut)}, -1);
  };
  plan_of([&] { return turned(12) * y; }, 0);
  plan_of([&] { return cat({-x.narrow(0, 2, 2), x.narrow(0, 0, 2)}, 0) * y; }, 0);
  plan_of([&] { return cat({x.narrow(-1, 0, 16), -y.narrow(-1, 0, 16)}, -1) * y; }, 0);
  plan_of([&] { return turned(16).transpose(0, 1) * y.transpose(0, 1); }, 0);
  plan_of(
      [&] {
        const Tensor twice_read = turned(16);
        return twice_read * y + twice_read.sum({-1}, true);
      },
      1e-6);
}

}  // namespace
}  // namespace tenon::test
