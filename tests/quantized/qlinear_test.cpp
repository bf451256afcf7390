// ONNX Runtime's operators from 8-bit tensors to 8-bit tensors.
#include "tests/quantized/fixture.hpp"

namespace tenon::test {
namespace {

class QLinear : public QuantizedTest {
 protected:
  Tensor real_x() const { return dequantized(x_, scale_, zero_); }

  // The weights are the parameters of x, then `others`, and then those of the result.
  testing::AssertionResult gives(const Tensor& wanted, const std::string& type,
                                 std::vector<Tensor> others, const Messages& attributes = {}) {
    others.insert(others.begin(), {scale_, zero_});
    others.insert(others.end(), {y_scale_, y_zero_});
    return is_close(answer(runtime_node(type, others, attributes), x_),
                    quantized(wanted, y_scale_, y_zero_));
  }

  Tensor x_ = bytes({2, 4, 4, 8}, DType::uint8);
  Tensor scale_ = full({}, 0x1p-5);
  Tensor zero_ = full({}, 120, DType::uint8);
  Tensor y_scale_ = full({}, 0x1p-4);
  Tensor y_zero_ = full({}, 90, DType::uint8);
};
TENON_TEST_ON_DEVICES(QLinear);

TEST_P(QLinear, ElementwiseOperatorsBroadcastAndSaturate) {
  const Tensor other = bytes({8}, DType::uint8);
  const Tensor real = dequantized(other, y_scale_, zero_);
  EXPECT_TRUE(gives(real_x() + real, "QLinearAdd", {other, y_scale_, zero_}));
  EXPECT_TRUE(gives(real_x() * real, "QLinearMul", {other, y_scale_, zero_}));
  EXPECT_TRUE(
      gives(leaky_relu(real_x(), 0.25), "QLinearLeakyRelu", {}, {attribute("alpha", 0.25)}));
  EXPECT_TRUE(gives(sigmoid(real_x()), "QLinearSigmoid", {}));
}

TEST_P(QLinear, PoolsMayHaveTheirChannelsLast) {
  const Message last = attribute("channels_last", 1);
  const Message window = attribute("kernel_shape", Shape{2, 2});
  const Tensor planes = real_x().permute({0, 3, 1, 2});
  EXPECT_TRUE(gives(mean(real_x(), {2, 3}, true), "QLinearGlobalAveragePool", {}));
  EXPECT_TRUE(gives(mean(real_x(), {1, 2}, true), "QLinearGlobalAveragePool", {}, {last}));
  EXPECT_TRUE(gives(avg_pool2d(planes, {2}, {1}).permute({0, 2, 3, 1}), "QLinearAveragePool", {},
                    {window, last}));
  EXPECT_TRUE(gives(mean(real_x(), {3}), "QLinearReduceMean", {},
                    {attribute("axes", Shape{-1}), attribute("keepdims", 0)}));
  const Tensor largest = max_pool2d(planes, {2}, {1}).permute({0, 2, 3, 1});
  EXPECT_TRUE(is_close(answer(runtime_node("NhwcMaxPool", {}, {window}), x_),
                       quantized(largest, scale_, zero_)));
}

TEST_P(QLinear, AnOldSoftmaxFlattensFromItsAxis) {
  y_scale_ = full({}, 0x1p-8);
  y_zero_ = zeros({}, DType::uint8);
  const Message axis = attribute("axis", 2);
  EXPECT_TRUE(gives(softmax(real_x(), 2), "QLinearSoftmax", {}, {axis, attribute("opset", 13)}));
  EXPECT_TRUE(gives(softmax(real_x().flatten(2), 2).view(x_.shape()), "QLinearSoftmax", {},
                    {axis, attribute("opset", 11)}));
}

TEST_P(QLinear, ConcatTakesTheResultsParametersFirst) {
  const Names inputs{"y.scale", "y.zero", "x", "scale", "zero", "x", "y.scale", "y.zero"};
  const Model model =
      model_of({microsoft_node("QLinearConcat", inputs, {"y"}, {attribute("axis", 1)})},
               {weight("scale", scale_), weight("zero", zero_), weight("y.scale", y_scale_),
                weight("y.zero", y_zero_)});
  EXPECT_TRUE(is_close(answer(model, x_), cat({quantized(real_x(), y_scale_, y_zero_), x_}, 1)));
}

TEST_P(QLinear, QGemmScalesItsBiasTooAndMayGiveFloats) {
  x_ = x_.view({-1, 8});
  const Tensor w = bytes({5, 8}, DType::int8);
  const Tensor w_scale = scales({5});
  const Tensor w_zero = zeros({5}, DType::int8);
  const Tensor bias = integers({5}, -999, 999, DType::int32);
  const Messages attributes{attribute("alpha", 0.5), attribute("transB", 1)};
  const Tensor wanted = 0.5 * (linear(real_x(), reals(w)) + reals(bias) * scale_) * w_scale;
  EXPECT_TRUE(gives(wanted, "QGemm", {w, w_scale, w_zero, bias}, attributes));
  const Model to_floats =
      runtime_node("QGemm", {scale_, zero_, w, w_scale, w_zero, bias}, attributes);
  EXPECT_TRUE(is_close(answer(to_floats, x_), wanted));
}

TEST_P(QLinear, ProductsToFloatsAddTheirBias) {
  const Tensor w = bytes({8, 5}, DType::int8);
  const Tensor w_scale = scales({5});
  const Tensor w_zero = bytes({5}, DType::int8);
  const Tensor bias = eighths({5});
  // With both extremes, x's own range gives the same scale and zero point.
  x_.flatten().slice(0, 0, 2).copy_from(tensor({0, 255}));
  const Tensor wanted = matmul(real_x(), dequantized(w, w_scale, w_zero)) + bias;
  const Model given =
      runtime_node("MatMulIntegerToFloat", {w, scale_, w_scale, zero_, w_zero, bias});
  const Model dynamic = runtime_node("DynamicQuantizeMatMul", {w, w_scale, w_zero, bias});
  EXPECT_TRUE(is_close(answer(given, x_), wanted));
  EXPECT_TRUE(is_close(answer(dynamic, real_x()), wanted));
}

TEST_P(QLinear, EmbeddingsTakeTheirOwnScalesAndZeroPoints) {
  std::vector<Tensor> inputs{Tensor(), bytes({9, 8}, DType::uint8), bytes({4, 8}, DType::uint8),
                             Tensor(), bytes({8}, DType::uint8),    bytes({8}, DType::uint8),
                             Tensor()};
  const std::vector<Tensor> scale{scales({}), scales({}) * 8, Tensor(), scales({}), scales({}) / 8};
  std::vector<Tensor> zero(scale.size());
  for (const int i : {0, 1, 3, 4}) {
    zero[i] = bytes({}, DType::uint8);
  }
  inputs.insert(inputs.end(), scale.begin(), scale.end());
  inputs.insert(inputs.end(), zero.begin(), zero.end());
  const auto real = [&](int i) { return dequantized(inputs[1 + i], scale[i], zero[i]); };
  const Tensor ids = int32s({8, 1, 2, 0, 5, 5}).view({2, 3});
  const Tensor total = embedding(ids, real(0)) + real(1).slice(0, 0, 3);
  EXPECT_TRUE(is_close(answer(runtime_node("QEmbedLayerNormalization", inputs), ids),
                       layer_norm(total, {8}, real(3), real(4), 1e-12), kRounding));
}

}  // namespace
}  // namespace tenon::test
