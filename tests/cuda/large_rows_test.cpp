// Large softmaxes and normalisations.
#include "tests/cuda/large.hpp"

namespace tenon::test {
namespace {

TEST_P(Large, Rows) {
  for (const Shape& shape :
       {Shape{8192, 384},  Shape{4001, 768},   Shape{300, 5001},  Shape{3001, 197},
        Shape{2000, 1001}, Shape{500, 33},     Shape{9, 50257},   Shape{3, 16384},
        Shape{20011, 130}, Shape{9001, 450},   Shape{70, 1027},   Shape{700, 1280},
        Shape{1100, 4096}, Shape{140, 16384},  Shape{3, 130001},  Shape{9001, 128},
        Shape{9001, 256},  Shape{9001, 512},   Shape{3, 1024},    Shape{40003, 32},
        Shape{40001, 63},  Shape{30002, 96},   Shape{1, 127},     Shape{5, 255},
        Shape{5003, 514},  Shape{300, 1027},   Shape{9001, 48},   Shape{9001, 61},
        Shape{50001, 3},   Shape{20001, 10},   Shape{20001, 16},  Shape{20001, 62},
        Shape{9001, 90},   Shape{9001, 99},    Shape{1700, 8191}, Shape{9001, 192},
        Shape{9001, 301},  Shape{150, 128256}, Shape{2, 1000003}}) {
    const Tensors operands = {whole(shape), whole({shape[1]}), whole({shape[1]})};
    expect_as_on_cpu([&](const Tensors& x) { return layer_norm(x[0], shape[1], x[1], x[2]); },
                     operands, 16);
    expect_as_on_cpu([](const Tensors& x) { return softmax(x[0]); }, operands, 16);
    expect_as_on_cpu([](const Tensors& x) { return log_softmax(x[0] * 20); }, operands, 16);
  }
}

// Kernels take their rows forwards and backwards in turn.
TEST_P(Large, KernelsOfOddSizesInAChain) {
  for (const std::int64_t length : {63, 197, 601, 5001}) {
    const auto twice = [&](const Tensors& x) {
      return layer_norm(layer_norm(x[0], length, x[1], x[2]), length, x[2], x[1]);
    };
    expect_as_on_cpu(twice, {whole({2001, length}), whole({length}), whole({length})}, 16);
  }
  expect_as_on_cpu([](const Tensors& x) { return linear(sign(x[0]), x[1]); },
                   {whole({3900, 520}), whole({1496, 520})});
}

TEST_P(Large, LongRowsWithADriftingMean) {
  for (const Shape& shape : {Shape{32, 327680}, Shape{301, 20001}}) {
    const Tensor x = whole(shape) + floor(linspace(100, 120, shape[1]));
    expect_as_on_cpu([&](const Tensors& x) { return layer_norm(x[0], shape[1]); }, {x}, 64);
    expect_as_on_cpu([&](const Tensors& x) { return rms_norm(x[0], shape[1], x[1]); },
                     {x, whole({shape[1]})}, 16);
  }
}

TEST_P(Large, LongRowsWithOnlyABias) {
  expect_as_on_cpu([](const Tensors& x) { return layer_norm(x[0], 20001, {}, x[1]); },
                   {whole({301, 20001}), whole({20001})}, 16);
}

TEST_P(Large, RowsThatLieSideBySide) {
  for (const Shape& shape :
       {Shape{3, 2, 5003}, Shape{2, 7, 4099}, Shape{2, 13, 4099}, Shape{2, 21, 5003},
        Shape{700, 33, 7}, Shape{1, 197, 4501}, Shape{1, 1024, 4501}, Shape{2, 1500, 300}}) {
    const Tensors operands = {whole(shape)};
    expect_as_on_cpu([](const Tensors& x) { return softmax(x[0], 1); }, operands, 16);
    expect_as_on_cpu([](const Tensors& x) { return log_softmax(x[0] * 20, 1); }, operands, 16);
    expect_as_on_cpu([&](const Tensors& x) { return layer_norm(x[0].transpose(1, 2), shape[1]); },
                     operands, 16);
  }
}

TEST_P(Large, RowsThatLieSideBySideMayBeMaskedOrNan) {
  const Tensor x = randn({100, 5003});
  x.slice(0, 0, 40).fill(-kInfinity);
  x.select(1, 7).fill(-kInfinity);
  x.select(1, 9).select(0, 99).fill(kNan);
  const Tensor actual = softmax(x.to(device()), 0).cpu();
  const Tensor wanted = softmax(x, 0);
  EXPECT_TRUE(is_close(isnan(actual), isnan(wanted)));
  EXPECT_TRUE(is_close(actual.slice(1, 10), wanted.slice(1, 10), 1e-5));
}

TEST_P(Large, RowsNormalisedInPlace) {
  for (const Shape& shape :
       {Shape{20001, 10}, Shape{9001, 197}, Shape{4001, 768}, Shape{300, 5001}, Shape{9, 50257}}) {
    expect_as_on_cpu([&](const Tensors& x) { return -layer_norm(x[0] * 3, shape[1], x[1]); },
                     {whole(shape), whole({shape[1]})}, 16);
  }
}

TEST_P(Large, RowsMayStartElsewhereInAQuadThanTheirResults) {
  for (const std::int64_t length : {61, 197, 384, 1001, 5001}) {
    const auto normalize = [&](const Tensors& x) {
      return layer_norm(x[0].slice(1, 1, length + 1), length, x[1], x[2]);
    };
    expect_as_on_cpu(normalize, {whole({1003, length + 3}), whole({length}), whole({length})}, 16);
  }
}

TEST_P(Large, RowsOfEqualValuesNormaliseToZero) {
  for (const std::int64_t length : {41, 197, 384, 1001, 5001, 40001}) {
    const Tensor x =
        (randint(1, 1000, {length < 64 ? 20000 : 500, 1}) + zeros({length})).to(device());
    EXPECT_EQ(abs(layer_norm(x, length)).max().item<float>(), 0) << length;
  }
}

TEST_P(Large, ALongRowMayStartWithMaskedValues) {
  const Tensor x = randn({2, 30001});
  x.slice(1, 0, 20000).fill(-kInfinity);
  EXPECT_TRUE(is_close(softmax(x.to(device())).cpu(), softmax(x), 1e-5));
}

}  // namespace
}  // namespace tenon::test
