// The fused activations, normalisations and products, against the same work spelt out in ops.
#include "tests/microsoft/fixture.hpp"

namespace tenon::test {
namespace {

class Fusions : public MicrosoftTest {};
TENON_TEST_ON_DEVICES(Fusions);

Tensor erf_gelu(const Tensor& x) {
  return 0.5 * x * (1 + erf(x * 0.70710678));
}

Tensor tanh_gelu(const Tensor& x) {
  return 0.5 * x * (1 + tanh(0.79788456 * (x + 0.044715 * x * x * x)));
}

Tensor row_means(const Tensor& x) {
  return mean(x, {-1}, true);
}

Tensor over_rms(const Tensor& x, double epsilon) {
  return x / sqrt(row_means(x * x) + epsilon);
}

TEST_P(Fusions, EachGeluHasItsOwnFormula) {
  const Tensor x = normal({2, 5, 8});
  const Tensor bias = normal({8});
  EXPECT_TRUE(gives(erf_gelu(x), "Gelu", {x}));
  EXPECT_TRUE(gives(erf_gelu(x + bias), "BiasGelu", {x, bias}));
  EXPECT_TRUE(gives(tanh_gelu(x), "FastGelu", {x}));
  EXPECT_TRUE(gives(tanh_gelu(x + bias), "FastGelu", {x, bias}));
  EXPECT_TRUE(gives(x * sigmoid(1.702 * x), "QuickGelu", {x}));
  EXPECT_TRUE(gives(x * sigmoid(x), "QuickGelu", {x}, {attribute("alpha", 1.0)}));
  EXPECT_TRUE(gives((x + bias).narrow(2, 0, 4) * erf_gelu((x + bias).narrow(2, 4, 4)),
                    "BiasSplitGelu", {x, bias}));
  EXPECT_TRUE(gives(x + bias + x * x, "BiasAdd", {x, bias, x * x}));
  const Tensor w = normal({8, 8});
  EXPECT_TRUE(gives(tanh_gelu(matmul(x, w) + bias), "GemmFastGelu", {x, w, bias}));
  EXPECT_TRUE(rejects("'bias' is float32[7]", "BiasGelu", {x, normal({7})}));
}

// The inputs are so small that the default epsilon, 1e-12, differs from the usual one.
TEST_P(Fusions, SkipNormsGiveTheSumAsOutput3AtAnySize) {
  const Tensor gamma = normal({8});
  const Tensor beta = normal({8});
  const Tensor bias = normal({8}) * 1e-3;
  const Names outputs{"y", "", "", "sum"};
  for (const Shape& shape : {Shape{2, 5, 8}, {3, 4, 8}, {1, 1, 8}, {4, 7, 8}}) {
    const Tensor x = normal(shape) * 1e-3;
    const Tensor skip = normal({shape[1], 8}) * 1e-3;
    const Tensor total = x + skip + bias;
    const Tensors centred =
        call("SkipLayerNormalization", {x, skip, gamma, beta, bias}, {}, outputs);
    EXPECT_TRUE(
        is_close(centred[0], over_rms(total - row_means(total), 1e-12) * gamma + beta, kRounding));
    EXPECT_TRUE(is_close(centred[1], total, kRounding));

    const Tensors simple =
        call("SkipSimplifiedLayerNormalization", {x, skip, gamma, bias}, {}, outputs);
    EXPECT_TRUE(is_close(simple[0], over_rms(total, 1e-12) * gamma, kRounding));
    EXPECT_TRUE(is_close(simple[1], total, kRounding));
  }
}

TEST_P(Fusions, SkipNormsGiveTheirStatistics) {
  const Tensor x = normal({2, 3, 8});
  const Tensors results = call("SkipLayerNormalization", {x, x, ones({8})},
                               {attribute("epsilon", 0.5)}, {"y", "mean", "inverse"});
  const Tensor centred = 2 * x - row_means(2 * x);
  EXPECT_TRUE(is_close(results[1], row_means(2 * x), kRounding));
  EXPECT_TRUE(is_close(results[2], 1 / sqrt(row_means(centred * centred) + 0.5), kRounding));
}

TEST_P(Fusions, SimplifiedLayerNormalizationIsInTheDefaultDomain) {
  const Tensor x = normal({2, 3, 8}) * 1e-2;
  const Tensor scale = normal({8});
  const Tensors results = run_for(2, "SimplifiedLayerNormalization", 14, {x, scale});
  EXPECT_TRUE(is_close(results[0], over_rms(x, 1e-5) * scale, kRounding));
  EXPECT_TRUE(is_close(results[1], 1 / sqrt(row_means(x * x) + 1e-5), kRounding));
}

TEST_P(Fusions, EmbedLayerNormalizationSumsThreeTablesAndCountsOnes) {
  const std::string type = "EmbedLayerNormalization";
  const Tensor words = normal({9, 8});
  const Tensor places = normal({4, 8});
  const Tensor segments = normal({2, 8});
  const Tensor gamma = normal({8});
  const Tensor beta = normal({8});
  const Tensor ids = int32s({8, 1, 2, 0, 5, 5}).view({2, 3});
  const Tensor mask = int32s({0, 1, 1, 1, 0, 0}).view({2, 3});
  const Names outputs{"y", "mask_index", "sum"};

  const Tensor total = embedding(ids, words) + places.narrow(0, 0, 3) + embedding(mask, segments);
  Tensors results =
      call(type, {ids, mask, words, places, segments, gamma, beta, mask}, {}, outputs);
  EXPECT_TRUE(
      is_close(results[0], over_rms(total - row_means(total), 1e-12) * gamma + beta, kRounding));
  EXPECT_TRUE(is_close(results[1], int32s({2, 1})));
  EXPECT_TRUE(is_close(results[2], total, kRounding));

  const Tensor positions = int32s({3, 0, 1}).view({1, 3});
  results = call(type, {ids, {}, words, places, {}, gamma, beta, {}, positions}, {}, outputs);
  EXPECT_TRUE(is_close(results[1], int32s({0, 0})));
  EXPECT_TRUE(
      is_close(results[2], embedding(ids, words) + embedding(positions, places), kRounding));

  EXPECT_TRUE(rejects("too few for 6 tokens", type,
                      {ids.view({1, 6}), {}, words, places, {}, gamma, beta}));
  EXPECT_TRUE(rejects("index 9", type, {ids + 1, {}, words, places, {}, gamma, beta}, {},
                      ErrorCode::out_of_range));
}

TEST_P(Fusions, GroupNormsTakeChannelsLastByDefault) {
  const Tensor x = normal({2, 6, 3, 4});
  const Tensor gamma = normal({6});
  const Tensor beta = normal({6});
  const auto last = [](const Tensor& image) { return image.permute({0, 2, 3, 1}); };
  const Message groups = attribute("groups", 2);
  EXPECT_TRUE(gives(last(silu(group_norm(x, 2, gamma, beta))), "GroupNorm", {last(x), gamma, beta},
                    {groups, attribute("activation", 1)}));
  EXPECT_TRUE(gives(group_norm(x, 2, gamma, beta), "GroupNorm", {x, gamma, beta},
                    {groups, attribute("activation", 0), attribute("channels_last", 0)}));

  const Tensor skip = normal({2, 6});
  const Tensor total = x + (skip + beta).view({2, 6, 1, 1});
  const Tensors results = call("SkipGroupNorm", {last(x), gamma, beta, skip, beta},
                               {groups, attribute("activation", 0)}, {"y", "sum"});
  EXPECT_TRUE(is_close(results[0], last(group_norm(total, 2, gamma, beta)), kRounding));
  EXPECT_TRUE(is_close(results[1], last(total), kRounding));
}

TEST_P(Fusions, FusedMatMulMovesTheFirstAxisBeforeItTransposes) {
  const Tensor a = normal({2, 3, 4, 5});
  const Tensor b = normal({2, 3, 5, 6});
  const Tensor wanted = matmul(a, b);
  EXPECT_TRUE(gives(wanted * 0.5, "TransposeMatMul", {a.transpose(2, 3), b},
                    {attribute("transA", 1), attribute("alpha", 0.5)}));
  EXPECT_TRUE(
      gives(wanted, "FusedMatMul", {a.permute({2, 0, 1, 3}), b.permute({3, 0, 1, 2})},
            {attribute("transBatchA", 1), attribute("transBatchB", 1), attribute("transB", 1)}));
}

TEST_P(Fusions, FusedGemmActivatesLast) {
  const Tensor a = normal({3, 4});
  const Tensor b = normal({5, 4});
  const Tensor c = normal({5});
  const Tensor y = 2 * matmul(a, b.transpose(0, 1)) + c;
  const auto activates = [&](const Tensor& wanted, const char* name, Messages attributes) {
    attributes.insert(attributes.end(), {attribute("activation", name), attribute("transB", 1),
                                         attribute("alpha", 2.0)});
    return gives(wanted, "FusedGemm", {a, b, c}, attributes);
  };
  const Message alpha = attribute("activation_alpha", 0.25);
  EXPECT_TRUE(activates(relu(y), "Relu", {}));
  EXPECT_TRUE(activates(where(y < 0, y * 0.25, y), "LeakyRelu", {alpha}));
  EXPECT_TRUE(
      activates(0.25 * tanh(3 * y), "ScaledTanh", {alpha, attribute("activation_beta", 3.0)}));
  EXPECT_TRUE(activates(3 * where(y > 0, y, 0.25 * (exp(y) - 1)), "Selu",
                        {alpha, attribute("activation_gamma", 3.0)}));
}

TEST_P(Fusions, FusedConvAddsZBeforeItActivates) {
  const Tensor x = normal({2, 3, 5, 5});
  const Tensor w = normal({4, 3, 3, 3});
  const Tensor bias = normal({4});
  const Tensor z = normal({2, 4, 5, 5});
  const Tensor y = conv2d(x, w, bias, 1, 1);
  const Message pads = attribute("pads", Shape{1, 1, 1, 1});
  const Message clip = attribute("activation", "Clip");
  EXPECT_TRUE(
      gives(relu(y + z), "FusedConv", {x, w, bias, z}, {pads, attribute("activation", "Relu")}));
  EXPECT_TRUE(gives(clamp(y, -1, 6), "FusedConv", {x, w, bias},
                    {pads, clip, reals_attribute("activation_params", {-1, 6})}));
  EXPECT_TRUE(rejects("'activation_params' has 0 entries", "FusedConv", {x, w}, {clip}));

  const auto last = [](const Tensor& image) { return image.permute({0, 2, 3, 1}); };
  EXPECT_TRUE(gives(last(y), "NhwcConv", {last(x), last(w), bias}, {pads}));
}

TEST_P(Fusions, AnEncoderLayerIsOneKernelForEachProductAndNorm) {
  const Message heads = attribute("num_heads", 2);
  const GraphSpec layer{
      {untyped("x")},
      {untyped("y")},
      {microsoft_node("Attention", {"x", "qkv", "qkv.bias"}, {"mixed"}, {heads}),
       node("MatMul", {"mixed", "w"}, {"projected"}),
       microsoft_node("SkipLayerNormalization", {"projected", "x", "b", "b", "b"}, {"normal"}),
       node("MatMul", {"normal", "w"}, {"wide"}), microsoft_node("BiasGelu", {"wide", "b"}, {"y"})},
      {weight("qkv", normal({16, 48})), weight("qkv.bias", normal({48})),
       weight("w", normal({16, 16})), weight("b", normal({16}))}};
  const Runner runner(from_file(model_file(layer)));
  EXPECT_EQ(runner.inspect({{"x", normal({2, 5, 16})}}).times().size(), 5U);
}

}  // namespace
}  // namespace tenon::test
