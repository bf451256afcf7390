// ONNX's operators at the edges of arithmetic. tests/ops does the same for the ops beneath them.
#include <cmath>
#include <limits>
#include <numbers>

#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

constexpr double kHuge = std::numeric_limits<double>::infinity();
constexpr double kNoNumber = std::numeric_limits<double>::quiet_NaN();
constexpr std::int64_t kOddInteger = (std::int64_t{1} << 60) + 1;

class Numerics : public ModelTest {
 protected:
  static Tensor floats(const std::vector<double>& values, DType dtype = DType::float32) {
    return tensor(values).to(dtype);
  }
};
TENON_TEST_ON_DEVICES(Numerics);

TEST_P(Numerics, LongSumsAccumulateInAWiderType) {
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const Tensor x = ones({1, 1, 8192}, dtype);
    EXPECT_TRUE(holds(run("ReduceSum", 18, {x}), {8192}));
    EXPECT_TRUE(holds(run("ReduceL1", 18, {x}), {8192}));
    EXPECT_TRUE(holds(run("GlobalAveragePool", 22, {x * 1024}), {1024}));
    EXPECT_TRUE(holds(run("CumSum", 18, {x, full({}, 2)}).select(2, -1), {8192}));
    EXPECT_TRUE(holds(run("Einsum", 18, {x, x}, {attribute("equation", "abi,abi")}), {8192}));
  }
  const Tensor tenths = full({1 << 20}, 0.1);
  EXPECT_TRUE(is_close(run("ReduceMean", 18, {tenths}), full({1}, 0.1), 1e-6));
}

TEST_P(Numerics, VariancesSurviveALargeMean) {
  const Tensor x = floats({10001, 9999, 10001, 9999}).view({1, 1, 4});
  const Tensor unit = x - 10000;
  const Messages exact{attribute("epsilon", 0.0)};
  const Messages last_axis{attribute("axes", Shape{2})};
  EXPECT_TRUE(is_close(run("LayerNormalization", 18, {x, ones({4})}, exact), unit, 1e-6));
  EXPECT_TRUE(
      is_close(run("InstanceNormalization", 18, {x, ones({1}), zeros({1})}, exact), unit, 1e-6));
  EXPECT_TRUE(is_close(run("MeanVarianceNormalization", 18, {x}, last_axis), unit, 1e-6));
}

TEST_P(Numerics, ActivationsHoldAtExtremeArguments) {
  constexpr double kFar = 0x1p15;
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
    const Tensor x = floats({-kFar, kFar}, dtype);
    for (const char* type : {"Softplus", "Mish", "Gelu", "Swish", "HardSwish"}) {
      EXPECT_TRUE(holds(run(type, 24, {x}), {0, kFar})) << type << " of " << x;
    }
    for (const char* type : {"Sigmoid", "HardSigmoid", "Softmax"}) {
      EXPECT_TRUE(holds(run(type, 24, {x}), {0, 1})) << type << " of " << x;
    }
    for (const char* type : {"Elu", "Celu"}) {
      EXPECT_TRUE(holds(run(type, 24, {x}), {-1, kFar})) << type << " of " << x;
    }
    EXPECT_TRUE(holds(run("LogSoftmax", 24, {x / 2}), {-kFar, 0}));
    EXPECT_TRUE(holds(run("ReduceLogSumExp", 24, {x}), {kFar}));
  }
}

TEST_P(Numerics, Float64IsAccurateToFloat64) {
  const auto gives = [](const Tensor& actual, const std::vector<double>& wanted) {
    return is_close(actual.reshape({-1}), tensor(wanted), 1e-14);
  };
  const double third = 1.0 / 3;
  const Tensor x = floats({third, 1}, DType::float64);
  EXPECT_TRUE(gives(run("Erf", 18, {x}), {std::erf(third), std::erf(1.0)}));
  EXPECT_TRUE(gives(run("HardSwish", 18, {x}), {5.0 / 27, 2.0 / 3}));
  EXPECT_TRUE(gives(run("ReduceL2", 18, {x}), {std::sqrt(10.0) / 3}));
  const Messages exact{attribute("epsilon", 0.0)};
  EXPECT_TRUE(gives(run("LayerNormalization", 18, {x, x}, exact), {-third, 1}));

  const Messages corners{attribute("mode", "linear"),
                         attribute("coordinate_transformation_mode", "align_corners")};
  EXPECT_TRUE(
      gives(run("Resize", 18, {x, {}, {}, int64s({4})}, corners), {third, 5.0 / 9, 7.0 / 9, 1}));
  const Tensor point = floats({third, 0}, DType::float64).view({1, 1, 1, 2});
  EXPECT_TRUE(
      gives(run("GridSample", 20, {x.view({1, 1, 1, 2}), point}, {attribute("align_corners", 1)}),
            {7.0 / 9}));
}

TEST_P(Numerics, IntegersKeepAllTheirBits) {
  const Tensor x = int64s({kOddInteger, -kOddInteger});
  const Tensor one = full({}, 1);
  EXPECT_TRUE(holds(run("Pow", 18, {int64s({3}), int64s({39})}), {4052555153018976267}));
  EXPECT_TRUE(holds(run("Mod", 18, {x, int64s({4})}), {1, 3}));
  EXPECT_TRUE(holds(run("Clip", 18, {x, one}), {kOddInteger, 1}));
  EXPECT_TRUE(holds(run("PRelu", 18, {x, int64s({2})}), {kOddInteger, -2 * kOddInteger}));
  EXPECT_TRUE(holds(run("CumSum", 18, {x, one - 1}), {kOddInteger, 0}));
  EXPECT_TRUE(holds(run("ReduceL1", 18, {x}), {2 * kOddInteger}));
  EXPECT_TRUE(holds(run("ArgMax", 18, {int64s({kOddInteger - 1, kOddInteger})}), {1}));
  EXPECT_TRUE(holds(run("Range", 18, {one * kOddInteger, one * kOddInteger + 2, one}),
                    {kOddInteger, kOddInteger + 1}));
  EXPECT_TRUE(holds(run("Gemm", 18, {x.view({1, 2}), int64s({3, 1}).view({2, 1}), one}),
                    {2 * kOddInteger + 1}));
  EXPECT_TRUE(
      holds(run("Shrink", 18, {x}, {attribute("bias", 2.0)}), {kOddInteger - 2, 2 - kOddInteger}));
}

TEST_P(Numerics, NanSpreads) {
  const Tensor x = floats({kNoNumber});
  for (const char* type : {"Relu", "LeakyRelu", "Elu", "Selu", "Celu", "HardSigmoid", "Sign"}) {
    EXPECT_TRUE(holds(run(type, 18, {x}), {kNoNumber})) << type;
  }
  for (const char* type : {"Max", "Min"}) {
    EXPECT_TRUE(holds(run(type, 18, {ones({1}), x}), {kNoNumber})) << type;
  }
  for (const char* type : {"ReduceMax", "ReduceMin", "ReduceLogSumExp"}) {
    EXPECT_TRUE(holds(run(type, 18, {floats({1, kNoNumber, 2})}), {kNoNumber})) << type;
  }
  EXPECT_TRUE(holds(run("Clip", 18, {x, zeros({}), ones({})}), {kNoNumber}));
}

TEST_P(Numerics, InfinitiesAndZerosKeepTheirSigns) {
  const Tensor x = floats({-kHuge, kHuge});
  EXPECT_TRUE(holds(run("Tanh", 18, {x}), {-1, 1}));
  EXPECT_TRUE(holds(run("ReduceLogSumExp", 18, {x}), {kHuge}));
  EXPECT_TRUE(holds(run("Softmax", 18, {floats({-kHuge, 0})}), {0, 1}));
  EXPECT_TRUE(holds(run("QuantizeLinear", 18, {x, ones({})}), {0, 255}));
  for (const char* type : {"Round", "Ceil"}) {
    EXPECT_TRUE(holds(1 / run(type, 18, {floats({-0.25, 0})}), {-kHuge, kHuge})) << type;
  }
  EXPECT_TRUE(holds(1 / run("Neg", 18, {floats({0, -0.0})}), {-kHuge, kHuge}));
}

// As PyTorch's exporters write it, with this number for pi.
GraphSpec spelt_atan2(const Tensor& half_turn) {
  return {
      .inputs = {untyped("y"), untyped("x")},
      .outputs = {untyped("angle"), untyped("atan")},
      .nodes = {node("Constant", {}, {"float_zero"}, {attribute("value_float", 0.0)}),
                node("CastLike", {"float_zero", "y"}, {"zero"}), node("Div", {"y", "x"}, {"slope"}),
                node("Atan", {"slope"}, {"atan"}), node("Greater", {"y", "zero"}, {"is_above"}),
                node("Add", {"atan", "pi"}, {"above"}), node("Sub", {"atan", "pi"}, {"below"}),
                node("Where", {"is_above", "above", "below"}, {"left"}),
                node("Less", {"x", "zero"}, {"is_left"}),
                node("Where", {"is_left", "left", "atan"}, {"angle"})},
      .weights = {weight("pi", half_turn)}};
}

TEST_P(Numerics, AnExportedAtan2IsAtan2) {
  constexpr double kPi = std::numbers::pi;
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
    const Tensor y = floats({0, 0, -0.0, kHuge, 1, -1}, dtype);
    const Tensor x = floats({0, -1, -1, kHuge, -1, -1}, dtype);
    const std::vector<Tensor> outputs = load(spelt_atan2(full({}, kPi, dtype))).run({y, x});
    const Tensor wanted = floats({0, kPi, -kPi, kPi / 4, 3 * kPi / 4, -3 * kPi / 4}, dtype);
    EXPECT_TRUE(is_close(outputs[0], wanted, 2 * epsilon(dtype)));
    EXPECT_TRUE(holds(outputs[1][0], {kNoNumber})) << "the Atan itself is as it was";
  }
}

TEST_P(Numerics, AnExportedAtan2KeepsTheRankOfItsConstants) {
  const Model model = load(spelt_atan2(full({1, 1}, std::numbers::pi)));
  EXPECT_TRUE(is_close(model.run({zeros({2}), zeros({2})})[0], zeros({1, 2})));
}

TEST_P(Numerics, WhatOnlyResemblesAtan2IsComputedAsWritten) {
  const Model model = load(spelt_atan2(full({}, 3.0)));
  EXPECT_TRUE(holds(model.run({floats({0, 0}), floats({0, -1})})[0], {kNoNumber, -3}));
}

TEST_P(Numerics, EmptyTensorsGiveIdentitiesOrEmptyResults) {
  const Tensor none = zeros({0});
  EXPECT_TRUE(holds(run("ReduceProd", 18, {none}), {1}));
  EXPECT_TRUE(holds(run("ReduceMax", 20, {none}), {-kHuge}));
  EXPECT_TRUE(holds(run("MatMul", 18, {zeros({2, 0}), zeros({0, 1})}), {0, 0}));
  EXPECT_TRUE(holds(run("Gemm", 18, {zeros({1, 0}), zeros({0, 1}), ones({1})}), {1}));
  EXPECT_TRUE(holds(run("Pad", 18, {none, int64s({1, 1})}), {0, 0}));
  EXPECT_EQ(run("Softmax", 18, {zeros({3, 0})}).shape(), (Shape{3, 0}));
  EXPECT_EQ(run("NonZero", 18, {zeros({2, 0})}).shape(), (Shape{2, 0}));
  EXPECT_EQ(run("Conv", 18, {zeros({0, 1, 5}), ones({2, 1, 3})}).shape(), (Shape{0, 2, 3}));
  EXPECT_EQ(run("TopK", 18, {ones({3}), int64s({0})}).shape(), (Shape{0}));
}

}  // namespace
}  // namespace tenon::test
