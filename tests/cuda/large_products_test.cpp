// Large products, convolutions and attention.
#include <tuple>

#include "tests/cuda/large.hpp"

namespace tenon::test {
namespace {

TENON_TEST_ON_DEVICES(Large);

TEST_P(Large, ProductsWithBiasAndResidual) {
  const Shape sizes[] = {{8192, 384, 384},   {8192, 768, 512},   {4100, 2312, 136},
                         {40001, 64, 64},    {30000, 256, 72},   {20011, 40, 200},
                         {2048, 2048, 1024}, {128, 384, 1536},   {49, 512, 4608},
                         {1, 1000, 2048},    {16, 32, 30000},    {2000, 1001, 333},
                         {128, 3072, 768},   {9000, 128, 1000},  {10000, 1, 32},
                         {1, 32, 10001},     {1, 1, 70000},      {1, 50257, 67},
                         {8190, 2296, 768},  {4096, 1000, 1000}, {3900, 1496, 520}};
  for (const Shape& size : sizes) {
    const std::int64_t m = size[0];
    const std::int64_t n = size[1];
    const std::int64_t k = size[2];
    const Tensors operands = {whole({m, k}), whole({n, k}), whole({n}), whole({m, n})};
    expect_as_on_cpu([](const Tensors& x) { return linear(x[0], x[1]); }, operands);
    expect_as_on_cpu([](const Tensors& x) { return relu(linear(x[0], x[1], x[2]) + x[3]); },
                     operands);
  }
}

// Few columns and a short K, as in mobile networks, and batches of small matrices.
TEST_P(Large, SkinnyProducts) {
  const Shape sizes[] = {{100003, 16, 32}, {50021, 96, 16}, {40001, 24, 8}, {30011, 136, 24}};
  for (const Shape& size : sizes) {
    const auto [m, n, k] = std::tuple(size[0], size[1], size[2]);
    const Tensors operands = {whole({m, k}), whole({n, k}), whole({n}), whole({m, n})};
    expect_as_on_cpu([](const Tensors& x) { return linear(x[0], x[1]); }, operands);
    expect_as_on_cpu([](const Tensors& x) { return silu(linear(x[0], x[1], x[2]) + x[3]); },
                     operands, 2);
  }
  const auto multiply = [](const Tensors& x) { return matmul(x[0], x[1]) + x[2]; };
  expect_as_on_cpu(multiply,
                   {whole({700, 3, 17, 24}), whole({700, 1, 24, 24}), whole({700, 3, 17, 24})});
  expect_as_on_cpu(multiply, {whole({900, 49, 32}), whole({900, 32, 49}), whole({900, 49, 49})});
}

TEST_P(Large, ProductsWithEachActivation) {
  const Tensors operands = {whole({8200, 128}) / 4, whole({520, 128}), whole({520})};
  const std::function<Tensor(const Tensor&)> activations[] = {
      gelu, gelu_tanh, silu, [](const Tensor& x) { return clamp(x, -0.5, 2.0); }};
  for (const auto& activate : activations) {
    expect_as_on_cpu([&](const Tensors& x) { return activate(linear(x[0], x[1], x[2])); }, operands,
                     2);
  }
}

// A normalisation joins its product only if it is not the last step, whose result is kept. On 132
// multiprocessors, these sizes take each width of tile, and clusters of two, three and four.
TEST_P(Large, NormalisedProducts) {
  const Shape sizes[] = {{8192, 768, 768},  {8100, 384, 392},  {16001, 512, 40},
                         {8000, 256, 136},  {4800, 768, 136},  {4800, 1152, 200},
                         {3500, 1024, 136}, {3500, 768, 1536}, {30001, 768, 64}};
  for (const Shape& size : sizes) {
    const std::int64_t m = size[0];
    const std::int64_t n = size[1];
    const std::int64_t k = size[2];
    // The biases climb, so that the tiles of a row have different means.
    const Tensor bias = whole({n}) + floor(arange(n).to(DType::float32) / 32);
    const Tensors operands = {whole({m, k}), whole({n, k}), bias,
                              whole({m, n}), whole({n}),    whole({n})};
    const auto with_all = [&](const Tensors& x) {
      return -layer_norm(linear(x[0], x[1], x[2]) + x[3], n, x[4], x[5]);
    };
    expect_as_on_cpu(with_all, operands, 4);
    expect_as_on_cpu([&](const Tensors& x) { return -layer_norm(linear(x[0], x[1]), n); }, operands,
                     4);
    const auto uncentered = [&](const Tensors& x) {
      return -rms_norm(linear(sign(x[0]), x[1], x[2]), n, x[4]);
    };
    expect_as_on_cpu(uncentered, operands, 4);
  }
}

TEST_P(Large, ANanSpoilsOnlyItsOwnRowOfANormalisedProduct) {
  constexpr std::int64_t kRow = 4099;
  const Tensor x = whole({8192, 64}).to(device(), DType::float16);
  const Tensor weight = whole({768, 64}).to(device(), DType::float16);
  const Tensor residual = zeros({8192, 768}).to(device(), DType::float16);
  residual.select(0, kRow).select(0, 700).fill(kNan);
  Tensor y;
  capture(device(), [&] { y = -layer_norm(linear(x, weight) + residual, 768); }).replay();
  EXPECT_TRUE(holds(isnan(y).sum(), {768}));
  EXPECT_TRUE(holds(isnan(y.select(0, kRow)).sum(), {768}));
}

TEST_P(Large, ANormalisedProductMayHaveOtherUses) {
  const Tensors operands = {whole({8192, 64}), whole({768, 64})};
  const Function functions[] = {
      [](const Tensors& x) { return -layer_norm(relu(linear(x[0], x[1])), 768); },
      [](const Tensors& x) {
        return -layer_norm(linear(x[0], x[1]).view({-1, 384}), 384);
      },
      [](const Tensors& x) {
        const Tensor product = linear(x[0], x[1]);
        return layer_norm(product, 768) + product;
      }};
  for (const Function& function : functions) {
    expect_as_on_cpu(function, operands, 4);
  }
}

TEST_P(Large, Convolutions) {
  struct Case {
    Shape x, weight;
    Dims stride, padding, dilation;
  };
  const Case cases[] = {{{16, 64, 56, 56}, {64, 64, 3, 3}, 1, 1, 1},
                        {{23, 128, 29, 31}, {136, 128, 3, 3}, 2, 1, 1},
                        {{32, 256, 28, 28}, {512, 256, 1, 1}, 2, 0, 1},
                        {{64, 64, 14, 14}, {256, 64, 1, 1}, 1, 0, 1},
                        {{1, 64, 250, 201}, {72, 64, 2, 3}, {1, 3}, {0, 3, 2, 1}, {3, 2}},
                        {{300, 64, 7, 7}, {256, 64, 3, 3}, 1, 1, 1},
                        {{8, 3, 224, 224}, {64, 3, 7, 7}, 2, 3, 1},
                        {{3, 3, 131, 97}, {32, 3, 3, 3}, 2, 1, 1},
                        {{1, 512, 7, 7}, {512, 512, 3, 3}, 1, 1, 1},
                        {{9, 40, 50, 50}, {48, 40, 3, 3}, 1, 1, 1}};
  for (const Case& c : cases) {
    const auto convolve = [&](const Tensors& x) {
      return relu(conv2d(x[0], x[1], x[2], c.stride, c.padding, c.dilation));
    };
    expect_as_on_cpu(convolve, {whole(c.x), whole(c.weight), whole({c.weight[0]})});
  }
}

// Large maps with few channels, which Hopper convolves from patches with a halo.
TEST_P(Large, NarrowConvolutions) {
  struct Case {
    Shape x, weight;
    Dims padding, dilation;
  };
  const Case cases[] = {{{1, 32, 250, 201}, {32, 32, 3, 3}, 1, 1},
                        {{7, 64, 61, 83}, {64, 64, 3, 3}, 1, 1},
                        {{2, 3, 190, 170}, {56, 3, 5, 5}, 2, 1},
                        {{2, 64, 130, 170}, {3, 64, 3, 3}, 0, 1},
                        {{2, 48, 130, 170}, {24, 48, 3, 3}, 0, 1},
                        {{1, 168, 150, 210}, {32, 168, 3, 3}, 1, 1},
                        {{3, 96, 100, 110}, {24, 96, 2, 4}, {0, 3, 2, 1}, {3, 2}},
                        {{2, 20, 1, 30001}, {32, 20, 1, 7}, {0, 9}, {1, 3}}};
  for (const Case& c : cases) {
    const auto convolve = [&](const Tensors& x) {
      return conv2d(x[0], x[1], {}, 1, c.padding, c.dilation);
    };
    Tensors operands = {whole(c.x), whole(c.weight), whole({c.weight[0]})};
    expect_as_on_cpu(convolve, operands);
    operands.push_back(whole(convolve(operands).shape()));
    const auto with_epilogue = [&](const Tensors& x) {
      return relu(conv2d(x[0], x[1], x[2], 1, c.padding, c.dilation) + x[3]);
    };
    expect_as_on_cpu(with_epilogue, operands);
  }
}

TEST_P(Large, Attention) {
  const Shape shapes[] = {{1, 12, 128, 32}, {16, 12, 128, 64}, {16, 12, 128, 32},
                          {3, 8, 700, 64},  {2, 16, 333, 128}, {16, 12, 100, 128}};
  for (const Shape& shape : shapes) {
    for (const bool is_causal : {false, true}) {
      const auto attend = [&](const Tensors& x) {
        return scaled_dot_product_attention(x[0], x[1], x[2], {}, is_causal);
      };
      expect_as_on_cpu(attend, {whole(shape), whole(shape), whole(shape)}, 16);
    }
  }
}

TEST_P(Large, AttentionWithAMaskAndNarrowSharedHeads) {
  const auto attend = [](const Tensors& x) {
    return scaled_dot_product_attention(x[0], x[1], x[2], x[3] * 4);
  };
  for (const std::int64_t depth : {20, 56, 100}) {
    const Shape keys{4, 3, 131, depth};
    expect_as_on_cpu(
        attend, {whole({4, 12, 200, depth}), whole(keys), whole(keys), whole({4, 1, 200, 131})},
        16);
  }
}

// Each row's largest score is outgrown again and again.
TEST_P(Large, AttentionWithScoresThatKeepGrowing) {
  const auto attend = [](const Tensors& x) {
    return scaled_dot_product_attention(x[0], x[1], x[2]);
  };
  const Shape shape{4, 12, 1000, 64};
  const Tensor ramp = floor(arange(shape[2]).to(DType::float32) / 50).unsqueeze(1);
  for (const double slope : {0.25, 4.0}) {
    expect_as_on_cpu(attend, {abs(whole(shape)), whole(shape) + ramp * slope, whole(shape)}, 16);
  }
}

}  // namespace
}  // namespace tenon::test
