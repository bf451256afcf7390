// Matrix products at the edges of every tile and block. Their whole-number results must be exact.
#include <tenon/elementwise.hpp>
#include <tenon/math.hpp>
#include <tenon/nn.hpp>

#include <algorithm>

#include "tests/cpu/kernel_test.hpp"

namespace tenon::test {
namespace {

struct Size {
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
};

Values transposed(const Values& matrix) {
  const std::int64_t rows = matrix.shape[0];
  const std::int64_t columns = matrix.shape[1];
  Values result({columns, rows});
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    result.data[i % columns * rows + i / columns] = matrix.data[i];
  }
  return result;
}

class Product : public KernelTest {
 protected:
  // relu(linear(x, weight, bias) + addend), with the weight in each form that a kernel takes.
  void check(Size size, DType dtype) {
    const auto [rows, depth, columns] = size;
    SCOPED_TRACE(short_name(dtype) + to_string(Shape{rows, depth, columns}));
    const Values x = whole({rows, depth});
    const Values weight = whole({columns, depth});
    const Values bias = whole({columns});
    const Values addend = whole({rows, columns});
    Values wanted({rows, columns});
    for (std::int64_t i = 0; i < rows * columns; ++i) {
      const double sum =
          dot(&x.data[i / columns * depth], &weight.data[i % columns * depth], depth);
      wanted.data[i] = std::max(0.0, sum + bias.data[i % columns] + addend.data[i]);
    }
    wanted.data = tensor(wanted.data).to(dtype).to_vector<double>();

    const Tensor in[] = {fenced(x, dtype), fenced(bias, dtype), fenced(addend, dtype)};
    const auto is_right_with = [&](const Tensor& factor) {
      return gives([&] { return relu(linear(in[0], factor, in[1]) + in[2]); }, wanted);
    };
    EXPECT_TRUE(is_right_with(fenced(weight, dtype)));
    EXPECT_TRUE(is_right_with(fenced(transposed(weight), dtype).transpose(0, 1)));
    EXPECT_TRUE(is_right_with(fenced(weight, dtype).freeze()));
  }

  void check(Size size) {
    check(size, DType::float32);
    check(size, DType::float64);
  }
};

TEST_F(Product, HasEveryPartOfATile) {
  for (std::int64_t rows = 1; rows <= 13; ++rows) {
    for (const std::int64_t columns : {1, 3, 8, 15, 16, 17, 33, 48, 63, 65}) {
      check({rows, 5, columns});
    }
  }
}

TEST_F(Product, OfBfloatsHasEveryPartOfASquare) {
  for (const std::int64_t rows : {31, 32, 33, 47, 64, 301}) {
    for (const std::int64_t columns : {2, 15, 16, 17, 32, 33, 210}) {
      check({rows, 32, columns}, DType::bfloat16);
    }
  }
  check({40, 2080, 300}, DType::bfloat16);
}

TEST_F(Product, OfBfloatsTakesABatchWithGapsAndEachActivation) {
  const Tensor x = fenced(whole({3, 50, 96}), DType::bfloat16).slice(1, 5).slice(2, 32);
  const Tensor weight = (fenced(whole({64, 40}), DType::bfloat16) / 16).freeze();
  const Tensor sums = matmul(x.to(DType::float64), weight.to(DType::float64));
  const auto clamped = [](const Tensor& y) { return clamp(y, -1, 2); };
  for (const std::function<Tensor(const Tensor&)>& activate :
       {std::function(gelu), std::function(silu), std::function(clamped)}) {
    Values wanted(sums.shape());
    wanted.data = activate(sums).to_vector<double>();
    EXPECT_TRUE(gives([&] { return activate(matmul(x, weight)); }, wanted, 0x1p-8));
  }
}

TEST_F(Product, OfHalvesHasEveryPartOfATile) {
  for (const std::int64_t rows : {1, 2, 3, 4, 5, 6, 7, 49}) {
    check({rows, 19, 65}, DType::float16);
  }
  for (const std::int64_t depth : {1, 7, 8, 9, 16, 300}) {
    check({1, depth, 111}, DType::float16);
    check({6, depth, 64}, DType::float16);
  }
}

TEST_F(Product, OfHalvesTakesABatchWithGapsAndEachActivation) {
  const Tensor x = fenced(whole({3, 12, 30}), DType::float16).slice(1, 5).slice(2, 9);
  const Tensor weight = (fenced(whole({70, 21}), DType::float16) / 16).freeze().transpose(0, 1);
  const Tensor residual = fenced(whole({3, 7, 70}), DType::float16);
  const Tensor sums = matmul(x.to(DType::float64), weight.to(DType::float64)) + residual;
  const auto clamped = [](const Tensor& y) { return clamp(y, -1, 2); };
  for (const std::function<Tensor(const Tensor&)>& activate :
       {std::function(gelu), std::function(silu), std::function(clamped)}) {
    Values wanted(sums.shape());
    wanted.data = activate(sums).to_vector<double>();
    EXPECT_TRUE(gives([&] { return activate(matmul(x, weight) + residual); }, wanted, 0x1p-11));
  }
}

// A sum in float16 would stop at 2,048 in the first row, and overflow in the second.
TEST_F(Product, OfHalvesIsSummedInFloat32) {
  constexpr std::int64_t kDepth = 3000;
  std::vector<float> rows(2 * kDepth, 1);
  std::fill_n(rows.begin() + kDepth, kDepth / 2, 1000);
  std::fill_n(rows.begin() + kDepth + kDepth / 2, kDepth / 2, -999);
  const Tensor x = tensor(rows).view({2, kDepth}).to(DType::float16);
  const Tensor weight = ones({kDepth, 64}).to(DType::float16).freeze();
  Values wanted({2, 64});
  std::fill_n(wanted.data.begin(), 64, kDepth);
  std::fill_n(wanted.data.begin() + 64, 64, kDepth / 2);
  EXPECT_TRUE(gives([&] { return matmul(x, weight); }, wanted));
}

TEST_F(Product, HasEveryWidthOfTheLastPanel) {
  for (std::int64_t columns = 1; columns <= 130; ++columns) {
    check({7, 9, columns});
  }
}

TEST_F(Product, HasEveryShortDepth) {
  for (std::int64_t depth = 1; depth <= 35; ++depth) {
    check({1, depth, 37});
    check({8, depth, 37});
  }
}

TEST_F(Product, CrossesBlocksOfDepth) {
  for (const std::int64_t depth : {63, 65, 255, 257, 511, 512, 513, 1024, 1025, 3001}) {
    check({7, depth, 70});
    check({67, depth, 19});
    check({67, depth, 63});  // Never narrow, as the others can be.
  }
}

TEST_F(Product, ThatIsNarrowHasEveryPartOfItsTile) {
  for (std::int64_t rows = 1; rows <= 7; ++rows) {
    for (const std::int64_t columns : {2, 3, 4, 5, 9, 17, 33}) {
      check({rows, 400 + 3 * rows, columns});
    }
  }
  check({53, 2 * 1024 + 37, 10});
}

TEST_F(Product, ThatIsNarrowTakesBatchesAndSmoothActivations) {
  const Tensor x = fenced(whole({2, 3, 29, 1100}), DType::float32).slice(3, 7);
  // The right factor is shared by the whole batch, by parts of it, or not at all.
  for (const Shape& shape : {Shape{1093, 5}, Shape{2, 1, 1093, 5}, Shape{2, 3, 1093, 5}}) {
    const Tensor right = fenced(whole(shape), DType::float32) / 64;
    const Tensor sums = (x.unsqueeze(-1) * right.unsqueeze(-3)).sum(-2);
    Values wanted(sums.shape());
    wanted.data = silu(sums.to(DType::float64)).to_vector<double>();
    EXPECT_TRUE(gives([&] { return silu(matmul(x, right)); }, wanted, 1e-6));
  }
}

TEST_F(Product, CrossesBlocksOfRowsAndColumns) {
  for (const Size size : {Size{193, 40, 131}, Size{1543, 17, 35}, Size{13, 300, 1031},
                          Size{2, 3, 20'011}, Size{20'011, 3, 2}}) {
    check(size);
  }
}

TEST_F(Product, KeepsBlocksOfALargeLeftFactor) {
  check({271, 1000, 280}, DType::float32);
  check({137, 1000, 150}, DType::float64);
}

TEST_F(Product, WritesWholeRowsWithASmallRightFactor) {
  check({403, 70, 390});
  check({403, 150, 390}, DType::float32);
}

TEST_F(Product, TakesLongVectors) {
  for (const Size size : {Size{1, 131, 4099}, Size{4099, 131, 1}, Size{1, 50'021, 3}}) {
    check(size);
  }
}

TEST_F(Product, IsLargeAndOddInEveryDirection) {
  check({397, 1031, 263}, DType::float32);
}

}  // namespace
}  // namespace tenon::test
