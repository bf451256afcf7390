// Tensors with more dimensions than a kernel takes.
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

// The sizes are all 2 but the last, and the order of memory is reversed, so no dimensions merge.
class HighRanks : public DeviceTest {
 protected:
  static constexpr int kRank = 12;
  static constexpr std::int64_t kRows = 1 << (kRank - 1);

  HighRanks() {
    // Row r of the result is found by reversing the bits of r.
    const Tensor stored = randn({3, kRows}, {}, Generator(3));
    Shape order;
    for (std::int64_t row = 0; row < kRows; ++row) {
      std::int64_t reversed = 0;
      for (int bit = 0; bit < kRank - 1; ++bit) {
        reversed = reversed << 1 | (row >> bit & 1);
      }
      order.push_back(reversed);
    }
    rows_ = index_select(stored.t(), 0, tensor(order));

    Shape shape(kRank, 2);
    shape.front() = 3;
    x_ = stored.to(device()).view(shape);
    for (int dim = 0; dim < kRank / 2; ++dim) {
      x_ = transpose(x_, dim, kRank - 1 - dim);
    }
  }

  // Compares a function of the tensor, eager and captured, with the same function of its rows.
  void expect_as_on_rows(const std::function<Tensor(const Tensor&)>& function) const {
    const Tensor wanted = flatten(function(rows_));
    EXPECT_TRUE(is_close(flatten(function(x_).cpu()), wanted, 1e-5));
    Tensor captured;
    capture(device(), [&] { captured = function(x_); }).replay();
    EXPECT_TRUE(is_close(flatten(captured.cpu()), wanted, 1e-5));
  }

  Tensor x_;
  Tensor rows_;
};
TENON_TEST_ON_DEVICES(HighRanks);

TEST_P(HighRanks, Elementwise) {
  expect_as_on_rows([](const Tensor& x) { return x.contiguous(); });
  expect_as_on_rows([](const Tensor& x) { return relu(x * x.narrow(-1, 1, 1) + 1); });
}

TEST_P(HighRanks, AlongTheLastDimension) {
  expect_as_on_rows([](const Tensor& x) { return softmax(x); });
  expect_as_on_rows([](const Tensor& x) { return cumsum(x, -1); });
  expect_as_on_rows([](const Tensor& x) { return layer_norm(x, {3}, flatten(x).slice(0, 0, 3)); });
  expect_as_on_rows([](const Tensor& x) { return gather(x, -1, argsort(x)); });
  expect_as_on_rows([](const Tensor& x) { return scatter(x, -1, argmax(x, {-1}, true), 9); });
}

TEST_P(HighRanks, ReductionsAndProducts) {
  expect_as_on_rows([](const Tensor& x) { return sum(x, {-1}); });
  expect_as_on_rows([](const Tensor& x) { return amax(x); });
  const Tensor matrices = rows_.view({-1, 2, 3});
  EXPECT_TRUE(is_close(flatten(matmul(x_, transpose(x_, -1, -2)).cpu()),
                       flatten(matmul(matrices, transpose(matrices, 1, 2))), 1e-5));
}

}  // namespace
}  // namespace tenon::test
