// The patterns that quantisers write in ONNX's own operators.
#include "tests/quantized/fixture.hpp"

namespace tenon::test {
namespace {

class Patterns : public QuantizedTest {
 protected:
  // Gives "a", by way of 8 bits, and the weight "b".
  static Messages dequantizers(int axis) {
    return {node("QuantizeLinear", {"x", "x.scale", "x.zero"}, {"q"}),
            node("DequantizeLinear", {"q", "x.scale", "x.zero"}, {"a"}),
            node("DequantizeLinear", {"w", "w.scale", "w.zero"}, {"b"}, {attribute("axis", axis)})};
  }

  Messages weights_of(const Tensor& w, const Tensor& scale, const Tensor& zero) const {
    return {weight("x.scale", x_scale_),
            weight("x.zero", x_zero_),
            weight("y.scale", y_scale_),
            weight("y.zero", y_zero_),
            weight("w", w),
            weight("w.scale", scale),
            weight("w.zero", zero)};
  }

  Tensor rounded(const Tensor& x) const {
    return dequantized(quantized(x, x_scale_, x_zero_), x_scale_, x_zero_);
  }

  // DynamicQuantizeLinear, an integer product that gives "sums", and the rescaling to `result`.
  static Messages dynamic_product(const std::string& type, const std::string& result,
                                  const Messages& attributes = {}) {
    const auto own = [&](const char* name) { return result + name; };
    return {node(type, {"q", "w", "zero", "w.zero"}, {own("sums")}, attributes),
            node("Cast", {own("sums")}, {own("reals")}, {attribute("to", 1)}),
            node("Mul", {"scale", "w.scale"}, {own("scales")}),
            node("Mul", {own("reals"), own("scales")}, {result})};
  }

  Tensor x_scale_ = full({}, 0x1p-6);
  Tensor x_zero_ = full({}, 100, DType::uint8);
  Tensor y_scale_ = full({}, 0.25);
  Tensor y_zero_ = full({}, -7, DType::int8);
};
TENON_TEST_ON_DEVICES(Patterns);

Messages operator+(Messages first, const Messages& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TEST_P(Patterns, AMatmulBetweenConversionsIsOneKernelAtEverySize) {
  const Tensor w = bytes({70, 19}, DType::int8);
  const Tensor scale = scales({19});
  const Tensor zero = bytes({19}, DType::int8);
  const Model model = model_of(
      dequantizers(1) + Messages{node("MatMul", {"a", "b"}, {"p"}), node("Relu", {"p"}, {"r"}),
                                 node("QuantizeLinear", {"r", "y.scale", "y.zero"}, {"y"})},
      weights_of(w, scale, zero));
  for (const int rows : {3, 9, 1, 0, 40}) {
    const Tensor x = eighths({2, rows, 70});
    const Tensor product = relu(matmul(rounded(x), dequantized(w, scale, zero)));
    EXPECT_TRUE(is_close(answer(model, x), quantized(product, y_scale_, y_zero_))) << rows;
  }
  if (has_quantized_kernels()) {
    EXPECT_EQ(kernels(model, eighths({2, 5, 70})), Names{"quantized_matmul+relu"});
  }
  EXPECT_EQ(model.info().operator_counts.at("DequantizeLinear"), 2U);
}

TEST_P(Patterns, AResultThatOthersReadStaysInFloats) {
  const Tensor w = bytes({19, 70}, DType::uint8);
  const Tensor scale = scales({19});
  const Tensor zero = bytes({19}, DType::uint8);
  const Tensor bias = eighths({19});
  const Messages gemm{node("Gemm", {"a", "b", "bias"}, {"p"}, {attribute("transB", 1)}),
                      node("QuantizeLinear", {"p", "y.scale", "y.zero"}, {"y"})};
  const Model model = load({{untyped("x")},
                            {untyped("y"), untyped("p"), untyped("b")},
                            dequantizers(0) + gemm,
                            weights_of(w, scale, zero) + Messages{weight("bias", bias)}});
  const Tensor x = eighths({4, 70});
  const Tensor b = dequantized(w, scale.unsqueeze(1), zero.unsqueeze(1));
  const std::vector<Tensor> outputs = model.run({x});
  EXPECT_TRUE(is_close(outputs[0], quantized(linear(rounded(x), b, bias), y_scale_, y_zero_)));
  EXPECT_TRUE(is_close(outputs[1], linear(rounded(x), b, bias)));
  EXPECT_TRUE(is_close(outputs[2], b));
}

TEST_P(Patterns, ScalesAlongTheDepthAreNoIntegerProduct) {
  const Tensor w = bytes({16, 16}, DType::int8);
  const Tensor scale = scales({16, 1});
  const Tensor zero = bytes({16, 1}, DType::int8);
  const Model model = model_of(dequantizers(0) + Messages{node("MatMul", {"a", "b"}, {"y"})},
                               weights_of(w, scale.flatten(), zero.flatten()));
  const Tensor x = eighths({3, 16});
  EXPECT_TRUE(is_close(answer(model, x), matmul(rounded(x), dequantized(w, scale, zero))));
}

TEST_P(Patterns, AWeightMayBeTransposedOrQuantisedInTheGraph) {
  const Tensor w = eighths({5, 40});
  const Tensor scale = scales({5, 1});
  const Tensor zero = integers({5, 1}, -3, 3, DType::int8);
  const Messages nodes{
      node("QuantizeLinear", {"reals", "w.scale", "w.zero"}, {"w"}, {attribute("axis", 0)}),
      node("Identity", {"b"}, {"same"}), node("Transpose", {"same"}, {"t"}),
      node("MatMul", {"a", "t"}, {"y"})};
  const Model model =
      model_of(dequantizers(0) + nodes,
               {weight("x.scale", x_scale_), weight("x.zero", x_zero_), weight("reals", w),
                weight("w.scale", scale.flatten()), weight("w.zero", zero.flatten())});
  const Tensor x = eighths({3, 40});
  const Tensor b = dequantized(quantized(w, scale, zero), scale, zero);
  EXPECT_TRUE(is_close(answer(model, x), linear(rounded(x), b)));
  if (has_quantized_kernels()) {
    EXPECT_EQ(kernels(model, x), Names{"quantized_matmul"});
  }
}

TEST_P(Patterns, AConvolutionIsPaddedWithItsZeroPoint) {
  const Tensor w = bytes({6, 2, 3, 3}, DType::int8);
  const Tensor scale = scales({6, 1, 1, 1});
  const Tensor zero = integers({6, 1, 1, 1}, -3, 3, DType::int8);
  const Tensor bias = eighths({6});
  const Messages nodes{node("Conv", {"a", "b", "bias"}, {"p"},
                            {attribute("pads", Shape{1, 1, 1, 1}), attribute("group", 2)}),
                       node("QuantizeLinear", {"p", "y.scale", "y.zero"}, {"y"})};
  const Model model =
      model_of(dequantizers(0) + nodes,
               weights_of(w, scale.flatten(), zero.flatten()) + Messages{weight("bias", bias)});
  for (const int height : {5, 8, 1}) {
    const Tensor x = eighths({2, 4, height, 7});
    const Tensor y =
        conv2d(rounded(x).to(DType::float64), dequantized(w, scale, zero).to(DType::float64),
               bias.to(DType::float64), {1}, {1}, {1}, 2);
    EXPECT_TRUE(is_close(answer(model, x), quantized(y, y_scale_, y_zero_))) << height;
  }
}

TEST_P(Patterns, DynamicProductsGiveWhatTheirStepsDo) {
  const Messages weights{weight("w", bytes({300, 19}, DType::int8)),
                         weight("w.scale", scales({19})),
                         weight("w.zero", bytes({19}, DType::int8))};
  const Messages nodes = Messages{node("DynamicQuantizeLinear", {"x"}, {"q", "scale", "zero"}),
                                  node("Add", {"first", "second"}, {"y"})} +
                         dynamic_product("MatMulInteger", "first") +
                         dynamic_product("MatMulInteger", "second");
  const Model fused = model_of(nodes, weights);
  // Sums that are outputs cannot be fused away.
  const Model stepwise = load({{untyped("x")},
                               {untyped("y"), untyped("firstsums"), untyped("secondsums")},
                               nodes,
                               weights});
  for (const Tensor& x : {eighths({2, 5, 300}), abs(eighths({1, 7, 300})), zeros({3, 2, 300})}) {
    EXPECT_TRUE(is_close(answer(fused, x), answer(stepwise, x)));
  }
}

TEST_P(Patterns, ADynamicConvolutionGivesWhatItsStepsDo) {
  const Messages weights{weight("w", bytes({5, 4, 3}, DType::uint8)), weight("w.scale", scales({})),
                         weight("w.zero", bytes({}, DType::uint8))};
  const Messages nodes = Messages{node("DynamicQuantizeLinear", {"x"}, {"q", "scale", "zero"})} +
                         dynamic_product("ConvInteger", "y", {attribute("pads", Shape{2, 1})});
  const Model fused = model_of(nodes, weights);
  const Model stepwise = load({{untyped("x")}, {untyped("y"), untyped("ysums")}, nodes, weights});
  for (const int length : {9, 30, 2}) {
    const Tensor x = eighths({2, 4, length});
    EXPECT_TRUE(is_close(answer(fused, x), answer(stepwise, x))) << length;
  }
}

TEST_P(Patterns, ProjectionsOfOneInputAreOneProduct) {
  Messages nodes{node("Concat", {"p0", "p1", "p2"}, {"y"}, {attribute("axis", 1)})};
  Messages weights;
  std::vector<Tensor> wanted;
  const Tensor x = eighths({3, 64});
  for (const std::string i : {"0", "1", "2"}) {
    const Tensor w = bytes({64, 10}, DType::int8);
    const Tensor scale = scales({10});
    weights = weights + Messages{weight("w" + i, w), weight("s" + i, scale)};
    nodes = nodes + Messages{node("DequantizeLinear", {"w" + i, "s" + i}, {"b" + i}),
                             node("MatMul", {"x", "b" + i}, {"p" + i})};
    wanted.push_back(matmul(x, reals(w) * scale));
  }
  const Model model = model_of(nodes, weights);
  EXPECT_TRUE(is_close(answer(model, x), cat(wanted, 1)));
  if (has_quantized_kernels()) {
    EXPECT_EQ(std::ranges::count(kernels(model, x), "block_matmul"), 1);
  }
}

TEST_P(Patterns, FourBitWeightsServeProductsAndLookups) {
  const Messages in_blocks{attribute("axis", 0), attribute("block_size", 16)};
  const Message dequantizer = node("DequantizeLinear", {"w", "scale", "zero"}, {"b"}, in_blocks);
  for (const auto& [type, lowest] : {std::pair{kOnnxInt4, -8}, {kOnnxUint4, 0}}) {
    // The rows are odd in length, and the last block is short.
    const Tensor w = integers({41, 7}, lowest, lowest + 15, DType::int8);
    const Tensor zero = integers({3, 7}, lowest, lowest + 15, DType::int8);
    const Tensor scale = scales({3, 7});
    const auto by_row = [](const Tensor& x) { return repeat_interleave(x, 16, 0).slice(0, 0, 41); };
    const Tensor b = dequantized(w, by_row(scale), by_row(zero));
    const Messages weights{nibbles("w", type, w), nibbles("zero", type, zero),
                           weight("scale", scale)};

    const Tensor x = eighths({2, 3, 41});
    const Model product = model_of({dequantizer, node("MatMul", {"x", "b"}, {"y"})}, weights);
    EXPECT_TRUE(is_close(answer(product, x), matmul(x, b)));
    EXPECT_EQ(product.info().weight_bytes, 144U + 11U + 84U);

    const Model table = model_of({dequantizer, node("Gather", {"b", "x"}, {"y"})}, weights);
    const Tensor ids = int64s({40, 0, -1, 16, 15, -26}).view({2, 3});
    EXPECT_TRUE(is_close(answer(table, ids), embedding(remainder(ids, 41), b)));
    EXPECT_TRUE(fails([&] { answer(table, int64s({41})); }, ErrorCode::out_of_range, {"Gather"}));
  }
}

TEST_P(Patterns, FourBitWeightsStaySmall) {
  if (!has_quantized_kernels()) return;
  constexpr std::uint64_t kFileBytes = 1024 * 2048 / 2 + 32 * 2048 * sizeof(float);
  const Messages nodes{node("DequantizeLinear", {"w", "scale"}, {"b"},
                            {attribute("axis", 0), attribute("block_size", 32)}),
                       node("MatMul", {"x", "b"}, {"y"})};
  const Messages weights{nibbles("w", kOnnxInt4, integers({1024, 2048}, -8, 7, DType::int8)),
                         weight("scale", scales({32, 2048}))};
  const Model model = model_of(nodes, weights);
  const std::uint64_t loaded = device().memory().in_use;
  for (const int rows : {1, 2, 5}) {
    answer(model, eighths({rows, 1024}));
  }
  EXPECT_LT(device().memory().in_use - loaded, kFileBytes * 5 / 4);
}

TEST_P(Patterns, OnlyDequantisersReadFourBitWeights) {
  const Messages weights{nibbles("w", kOnnxInt4, zeros({}, DType::int8)),
                         weight("scale", scales({}))};
  EXPECT_TRUE(fails(
      [&] {
        model_of({node("QuantizeLinear", {"x", "scale", "w"}, {"y"})}, weights);
      },
      ErrorCode::unsupported, {"QuantizeLinear with integers below 8 bits"}));
  const Message cut_off = tensor_header("w", kOnnxInt4, {5}) + field(9, "ab");
  EXPECT_TRUE(fails(
      [&] {
        model_of({node("DequantizeLinear", {"w", "x"}, {"y"})}, {cut_off});
      },
      ErrorCode::format, {"weight 'w'"}));
}

TEST_P(Patterns, ScalesThatDisagreeWithTheirWeightAreRefusedAtLoad) {
  const Messages weights{weight("w", bytes({40, 7}, DType::int8)), weight("blocks", scales({2, 7})),
                         weight("row", scales({6}))};
  const auto is_refused = [&](const Message& step, const std::string& cause) {
    return fails([&] { model_of({step}, weights); }, ErrorCode::invalid_argument,
                 {"gives 'y'", cause});
  };
  EXPECT_TRUE(is_refused(node("DequantizeLinear", {"w", "row"}, {"y"}), "must be [7], not [6]"));
  EXPECT_TRUE(is_refused(node("DequantizeLinear", {"w", "blocks"}, {"y"},
                              {attribute("axis", 0), attribute("block_size", 16)}),
                         "must be [3, 7], not [2, 7]"));
  EXPECT_TRUE(is_refused(node("QLinearMatMul", {"x", "x", "x", "w", "row", "x", "x", "x"}, {"y"}),
                         "1 or 7 elements"));
}

}  // namespace
}  // namespace tenon::test
