// Large sums, gathers, scatters and pools.
#include "tests/cuda/large.hpp"

namespace tenon::test {
namespace {

TEST_P(Large, Sums) {
  for (const std::int64_t dim : {0, 1}) {
    expect_as_on_cpu([&](const Tensors& x) { return x[0].sum({dim}); }, {whole({3001, 2004})});
  }
  expect_as_on_cpu([](const Tensors& x) { return x[0].sum(); }, {whole({5000004})});
}

TEST_P(Large, ReductionsOfOddAndEvenWidths) {
  for (const Shape& shape :
       {Shape{3001, 197}, Shape{1003, 1000}, Shape{3, 700001}, Shape{40001, 9}, Shape{40001, 64},
        Shape{34001, 101}, Shape{34001, 197}, Shape{34002, 385}, Shape{34000, 515},
        Shape{17001, 1535}, Shape{500003, 3}}) {
    // Values of one sign, so that a stray zero would show.
    const Tensor positive = randint(1, 250, shape).to(DType::float32);
    for (const std::int64_t dim : {0, 1}) {
      expect_as_on_cpu([&](const Tensors& x) { return x[0].sum({dim}); }, {whole(shape)});
      expect_as_on_cpu([&](const Tensors& x) { return amax(x[0], {dim}); }, {-positive});
      expect_as_on_cpu([&](const Tensors& x) { return amin(x[0], {dim}); }, {positive});
    }
  }
}

// Large enough that several rows are taken as one, with and without some left over.
TEST_P(Large, ColumnsOfTallMatrices) {
  for (const Shape& shape : {Shape{180001, 197}, Shape{33024, 1028}, Shape{11200003, 3}}) {
    const Tensor x = whole(shape);
    expect_as_on_cpu([](const Tensors& x) { return x[0].sum({0}); }, {x});
    expect_as_on_cpu([](const Tensors& x) { return x[0].mean({0}); }, {x + 3}, 2);
    expect_as_on_cpu([](const Tensors& x) { return amin(x[0], {0}); }, {x + 3});
  }
}

TEST_P(Large, ReductionsAroundAKeptDimension) {
  for (const Shape& shape : {Shape{2203, 311, 49}, Shape{67, 160, 3136}}) {
    const Tensor x = whole(shape) + 3;
    expect_as_on_cpu([](const Tensors& x) { return x[0].mean({0, 2}); }, {x}, 2);
    expect_as_on_cpu([](const Tensors& x) { return amin(x[0].transpose(0, 2), {0, 2}); }, {x});
  }
}

TEST_P(Large, ProductsOfRowsAndColumns) {
  for (const Shape& shape : {Shape{40001, 5}, Shape{34001, 197}, Shape{300, 5001}}) {
    for (const std::int64_t dim : {0, 1}) {
      expect_as_on_cpu([&](const Tensors& x) { return prod(x[0], {dim}); },
                       {sign(whole(shape) + 0.5)});
    }
  }
}

// The values tie often. Some rows and columns hold NaNs, and the first holds only infinities.
TEST_P(Large, PositionsOfTheBest) {
  for (const Shape& shape :
       {Shape{40001, 3}, Shape{40001, 10}, Shape{40001, 64}, Shape{34001, 101}, Shape{34001, 197},
        Shape{34001, 1000}, Shape{17001, 1301}, Shape{300, 5001}, Shape{8, 128256}}) {
    const Tensor draws =
        randint(0, std::min<std::int64_t>(shape[1], 200), shape).to(DType::float32);
    const Tensor x = where(rand(shape) < 0.2 / static_cast<double>(shape[1]), draws * kNan, draws);
    x.select(0, 0).fill(-kInfinity);
    x.select(1, 0).fill(-kInfinity);
    for (const DType dtype : kTypes) {
      const Tensor placed = x.to(device(), dtype);
      for (const std::int64_t dim : {0, 1}) {
        EXPECT_TRUE(is_close(argmax(placed, dim).cpu(), argmax(x, dim), 0)) << shape[1];
        EXPECT_TRUE(is_close(argmin(-placed, dim).cpu(), argmin(-x, dim), 0)) << shape[1];
      }
    }
  }
}

TEST_P(Large, MeansOfManyShortRowsAndOfTheirColumns) {
  for (const std::int64_t dim : {0, 1}) {
    expect_as_on_cpu([&](const Tensors& x) { return x[0].mean({dim}); }, {whole({40001, 99})}, 2);
  }
}

// A thread takes a word from each quarter of the outermost dimension, which may not divide.
TEST_P(Large, GathersElementsAndRows) {
  for (const std::int64_t count : {2, 7, 12}) {
    const Tensor indices = floor(rand({count, 301, 1000}) * 90).to(DType::int64);
    const Tensor on_device = indices.to(device());
    const auto elements = [&](const Tensors& x) {
      return gather(x[0], 2, x[0].device() == device() ? on_device : indices);
    };
    expect_as_on_cpu(elements, {rand({count, 301, 90})});
  }
  const Tensor indices = floor(rand({20'001}) * 90).to(DType::int64);
  const Tensor on_device = indices.to(device());
  const auto rows = [&](const Tensors& x) {
    return index_select(x[0], 0, x[0].device() == device() ? on_device : indices);
  };
  expect_as_on_cpu(rows, {rand({90, 256})});
}

TEST_P(Large, ScattersToFewAndManyTargets) {
  constexpr std::int64_t kUpdates = 10000;
  for (const std::int64_t targets : {100, 5000}) {
    const Tensor indices = randint(-targets, targets, {kUpdates});
    const Tensor on_device = indices.to(device());
    const auto add = [&](const Tensors& x) {
      return index_add(x[0], 0, x[0].device() == device() ? on_device : indices, x[1]);
    };
    expect_as_on_cpu(add, {whole({targets, 2}), whole({kUpdates, 2})});
  }
}

// More steps than one kernel takes, which fill anything from a lane to most of the GPU.
TEST_P(Large, SmallStepsThatNeedEachOther) {
  for (const std::int64_t rows : {1, 100, 500, 513, 10000, 16384}) {
    const Tensor groups = randint(-50, 50, {rows});
    const Tensor placed_groups = groups.to(device());
    const auto body = [&](const Tensors& x) {
      const Tensor& indices = x[0].device() == device() ? placed_groups : groups;
      const Tensor scores = sign(matmul(x[0], x[1]) + index_select(x[2], 0, indices));
      const Tensor by_group = sign(index_add(x[2], 0, indices, scores));
      const Tensor by_column = sign(matmul(scores, x[0]));
      Tensor total = sign(scores.sum()) + (by_group * x[2]).sum();
      for (int round = 0; round < 5; ++round) {
        total = sign((by_column * total + x[1]).sum()) + sign((by_group - total).sum());
      }
      return cat({by_group + total, by_column - total, scores * total}, 0);
    };
    expect_as_on_cpu(body, {whole({rows, 24}), whole({24}), whole({50})});
  }
}

TEST_P(Large, Pooling) {
  const Tensors operands = {whole({4, 64, 57, 55})};
  const auto channels_last = [](const Tensor& x) {
    return permute(permute(x, {0, 2, 3, 1}).contiguous(), {0, 3, 1, 2});
  };
  expect_as_on_cpu([&](const Tensors& x) { return max_pool2d(channels_last(x[0]), 3, 2, 1); },
                   operands);
}

}  // namespace
}  // namespace tenon::test
