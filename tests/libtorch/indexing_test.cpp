// Indexing on several axes. Each element of the tensor is its own coordinates, as decimal digits.
#include "tests/autodiff/fixture.hpp"

namespace tenon::test {
namespace {

using indexing::Ellipsis;
using indexing::None;
using indexing::Slice;

class Indexing : public GradientTest {
 protected:
  testing::AssertionResult picks(const Indices& at, const Shape& shape,
                                 const std::vector<Number>& values) const {
    const Tensor picked = x_.index(at);
    if (picked.shape() != shape) return testing::AssertionFailure() << "it picks " << picked;
    if (testing::AssertionResult same = holds(picked, values); !same) return same;

    // Writing through the same indices changes those elements, and no other.
    const Tensor changed = x_.permute({2, 0, 1}).clone().permute({1, 2, 0});
    changed.index_put_(at, picked + 1000);
    const Tensor is_picked = (x_.unsqueeze(-1) == picked.flatten()).any(-1);
    return is_close(changed, x_ + 1000 * is_picked);
  }

  static Tensor bools(const std::vector<bool>& values) { return tensor(values, device()); }

  const Tensor x_ = 100 * arange(2, device()).view({2, 1, 1}) +
                    10 * arange(3, device()).view({3, 1}) + arange(4, device());
};
TENON_TEST_ON_DEVICES(Indexing);

TEST_P(Indexing, IntegersAndSlicesGiveViews) {
  EXPECT_TRUE(picks({1, -1, 0}, {}, {120}));
  EXPECT_TRUE(picks({0, Slice(1, None), Slice(None, None, 3)}, {2, 2}, {10, 13, 20, 23}));
  EXPECT_TRUE(picks({"...", 2, -2}, {2}, {22, 122}));
  EXPECT_TRUE(picks({None, 1, Ellipsis, None, Slice(-1)}, {1, 3, 1, 1}, {103, 113, 123}));
  EXPECT_TRUE(picks({Slice(5, 9)}, {0, 3, 4}, {}));
  x_.index({Slice(), 1}) += 1;
  EXPECT_TRUE(holds(x_.index({1, Slice(), 0}), {100, 111, 120}));
}

TEST_P(Indexing, TensorsAreBroadcastAndPlacedAsInPyTorch) {
  const Tensor two = indices({1, 0});
  EXPECT_TRUE(picks({1, indices({-1, 0}), 3}, {2}, {123, 103}));
  EXPECT_TRUE(picks({Slice(), two, indices({3, -2})}, {2, 2}, {13, 2, 113, 102}));
  EXPECT_TRUE(picks({0, two.view({2, 1}), indices({0, 1, 3}).to(DType::int32)}, {2, 3},
                    {10, 11, 13, 0, 1, 3}));
  // Tensors that a slice separates come first, but an integer separates nothing.
  EXPECT_TRUE(picks({two, Slice(), indices({2, 3})}, {2, 3}, {102, 112, 122, 3, 13, 23}));
  EXPECT_TRUE(picks({1, Slice(), two}, {3, 2}, {101, 100, 111, 110, 121, 120}));
  EXPECT_TRUE(picks({two[0], Slice(), two}, {3, 2}, {101, 100, 111, 110, 121, 120}));
  EXPECT_TRUE(picks({two, 2, two}, {2}, {121, 20}));
  EXPECT_TRUE(picks({indices({}), indices({})}, {0, 4}, {}));
}

TEST_P(Indexing, MasksPickInRowMajorOrder) {
  EXPECT_TRUE(picks({x_ % 50 == 3}, {2}, {3, 103}));
  EXPECT_TRUE(picks({Slice(), x_[0] > 21}, {2, 2}, {22, 23, 122, 123}));
  EXPECT_TRUE(picks({1, bools({true, false, true}), indices({3, 0})}, {2}, {103, 120}));
  EXPECT_TRUE(picks({x_ < 0}, {0}, {}));
  EXPECT_TRUE(picks({0, 0, bools({true})[0]}, {1, 4}, {0, 1, 2, 3}));
}

TEST_P(Indexing, WritesBroadcastAccumulateAndMayOverlap) {
  const Tensor y = zeros({2, 3}, device());
  const Tensor rows = indices({0, 1, 0});
  const Tensor columns = indices({2, 0, 2});
  EXPECT_TRUE(holds(y.index_put_({rows, columns}, floats({1, 2, 3})), {0, 0, 3, 2, 0, 0}));
  EXPECT_TRUE(holds(y.index_put_({rows, columns}, 1, /*accumulate=*/true), {0, 0, 5, 3, 0, 0}));
  EXPECT_TRUE(holds(y.index_put_({y > 0}, 1, /*accumulate=*/true), {0, 0, 6, 4, 0, 0}));
  EXPECT_TRUE(
      holds(y.index_put_({0}, indices({1, 2, 3}).view({1, 1, 3}), true), {1, 2, 9, 4, 0, 0}));
  EXPECT_TRUE(holds(y.index_put_({indices({1, 0})}, y), {4, 0, 0, 1, 2, 9}));
  y.index_put_({Slice(), bools({true, false, true})}, floats({7, 8}).view({2, 1}));
  EXPECT_TRUE(holds(y, {7, 0, 7, 8, 2, 8}));
  EXPECT_TRUE(holds(y.index_put_({bools({false, true})}, y[0]), {7, 0, 7, 7, 0, 7}));
}

TEST_P(Indexing, CapturesAllButTheCountingOfAMask) {
  const Tensor rows = indices({0, 1});
  Tensor picked;
  const Graph graph = capture(device(), [&] {
    picked = x_.index({rows, 1, rows});
    x_.index_put_({x_ > 110}, -1);
  });
  rows.fill(1);
  graph.replay();
  EXPECT_TRUE(holds(picked, {111, 111}));
  EXPECT_TRUE(holds(x_[1][1], {110, -1, -1, -1}));
  EXPECT_TRUE(fails([&] { capture(device(), [&] { x_.index({x_ > 0}); }); }, ErrorCode::capture,
                    {"index with a mask"}));
}

TEST_P(Indexing, AnIndexOutOfRangeDoesNotReachTheNextRow) {
  const Tensor before = x_.clone();
  const auto write = [&] {
    x_.index_put_({0, indices({0}), indices({4})}, -1);
    device().synchronize();
  };
  EXPECT_TRUE(fails(write, ErrorCode::out_of_range, {"index_put: index 4", "size 4"}));
  EXPECT_TRUE(is_close(x_, before));
  EXPECT_TRUE(fails([&] { x_.index({Slice(), 3}); }, ErrorCode::out_of_range, {"index 3"}));
}

TEST_P(Indexing, RefusesWhatHasNoMeaning) {
  const auto refuses = [&](const Indices& at, const char* phrase) {
    return fails([&] { x_.index(at); }, ErrorCode::invalid_argument, {phrase});
  };
  EXPECT_TRUE(refuses({0, 0, x_[0] > 0}, "take 4 dimensions"));
  EXPECT_TRUE(refuses({Ellipsis, 0, Ellipsis}, "only one index may be an ellipsis"));
  EXPECT_TRUE(refuses({floats({0})}, "must be integers or bools"));
  EXPECT_TRUE(refuses({indices({0, 1}).to(DType::uint8)}, "convert it to bool or to int64"));
  EXPECT_TRUE(refuses({x_[0] > 0}, "the mask [3, 4] does not match the dimensions [2, 3]"));
  EXPECT_TRUE(refuses({indices({0, 1}), indices({0, 1, 2})}, "[3]"));
  EXPECT_TRUE(refuses({Slice(None, None, -1)}, "the step must be positive"));
  EXPECT_TRUE(refuses({Tensor()}, "undefined"));
  EXPECT_TRUE(fails([&] { x_.index({".."}); }, ErrorCode::invalid_argument, {"..."}));
  EXPECT_TRUE(fails([&] { x_.index_put_({0}, 0.5, true); }, ErrorCode::invalid_argument, {"kind"}));
  EXPECT_TRUE(fails(
      [&] {
        x_.index_put_({x_ > 0}, indices({1, 2}));
      },
      ErrorCode::invalid_argument, {"broadcast"}));
  static_assert(!std::is_convertible_v<double, indexing::TensorIndex>);
  static_assert(!std::is_constructible_v<Slice, double>);
}

TEST_P(Indexing, HasDerivatives) {
  const Tensor rows = indices({2, 0, 2});
  const Tensor mask = bools({true, false, true});
  EXPECT_DERIVATIVES(x[0].index({rows, Slice(1), rows}), real({3, 3, 3}));
  EXPECT_DERIVATIVES(x[0].clone().index_put_({rows, Slice(), rows}, x[1], true), real({3, 2, 3}),
                     real({3, 2}));
  EXPECT_DERIVATIVES(x[0].clone().index_put_({mask}, x[1]), real({3, 2}), real({2}));
  EXPECT_DERIVATIVES(diag_embed(x[0].diagonal(1, 2, 0), -1), real({3, 2, 4}));
}

}  // namespace
}  // namespace tenon::test
