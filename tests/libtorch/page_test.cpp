// The code of docs/libtorch.md, as extract_page.py finds it.
#include <cmath>

#include "tests/autodiff/fixture.hpp"

// Outside Tenon's namespace, as a user's code is.
namespace page {

#include "programs.inc"

// What the tables' snippets refer to. Each gets its own, since some write to them.
struct Names {
  tenon::Device device;
  Tensor x = tenon::randn({3, 3}, device);
  Tensor y = tenon::randn({3, 3}, device);
  Tensor a = x.matmul(x.t()) + tenon::eye(3, device);
  Tensor v = tenon::randn({3}, device);
  Tensor i = tenon::tensor({2, 0}, device);
  Tensor mask = x > 0;
};

// Gives the count of snippets.
int run_idioms(tenon::Device on) {
  using namespace tenon::indexing;
  int count = 0;
#define IDIOM(...)                                                         \
  {                                                                        \
    [[maybe_unused]] const auto [device, x, y, a, v, i, mask] = Names{on}; \
    EXPECT_NO_THROW((void)(__VA_ARGS__); on.synchronize());                \
    ++count;                                                               \
  }
#include "idioms.inc"
#undef IDIOM
  return count;
}

}  // namespace page

namespace tenon::test {
namespace {

class Page : public GradientTest {
 protected:
  void SetUp() override { manual_seed(1); }
};
TENON_TEST_ON_DEVICES(Page);

TEST_P(Page, TheTablesRun) {
  EXPECT_GT(page::run_idioms(device()), 60);
}

TEST_P(Page, TheRegressionFindsTheWeights) {
  const Tensor features = real({200, 3});
  const Tensor weights = reals({1, -2, 0.5});
  EXPECT_TRUE(
      is_close(page::fit_logistic(features, features.matmul(weights).sigmoid()), weights, 1e-4));
}

TEST_P(Page, TheNetworkLearnsWhatNoLineSeparates) {
  const Tensor points = input({256, 2});
  const Tensor classes = (points.prod(1) > 0).to(DType::int64);
  const Tensor answers = page::network(page::train(points, classes, 2), points).argmax(1);
  EXPECT_GT((answers == classes).mean().item<double>(), 0.95);
}

TEST_P(Page, TheGaussianProcessInterpolatesAndHasAGradient) {
  const Tensor points = 3 * real({40, 1});
  const Tensor values = points.sin().flatten();
  const Tensors at = page::predict(points, values, reals({0, -5}), reals({0.5, 30}).view({2, 1}));
  EXPECT_TRUE(is_close(stack(at), reals({std::sin(0.5), 0, 0, 1}).view({2, 2}), 2e-3));
  // Each point is at distance 0 from itself.
  EXPECT_TRUE(
      has_first_derivatives([](const Tensors& x) { return page::log_evidence(x[0], x[1], x[2]); },
                            {points, values, reals({0.2, -1})}));
}

TEST_P(Page, TheFilterFindsTheVelocity) {
  const Tensor velocity = reals({0.5, -2});
  const Tensor path = outer(arange(60, device()), velocity);
  const Tensor states = page::track(path + 0.1 * real({60, 2}), 0.003);
  EXPECT_TRUE(is_close(states[-1].slice(0, 2), velocity, 5e-3));
}

}  // namespace
}  // namespace tenon::test
