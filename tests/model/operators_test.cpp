// What ONNX's own cases leave out: the meanings of older opsets, corners, and wrong arguments.
#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

class Operators : public ModelTest {
 protected:
  static testing::AssertionResult refuses(const std::string& type,
                                          const std::vector<Tensor>& inputs,
                                          const Messages& attributes, const std::string& phrase) {
    return fails([&] { run(type, 21, inputs, attributes); }, ErrorCode::invalid_argument,
                 {type, phrase});
  }
};
TENON_TEST_ON_DEVICES(Operators);

TEST_P(Operators, SoftmaxOnceCoveredEverythingFromItsAxis) {
  const Messages axis{attribute("axis", 1)};
  EXPECT_TRUE(is_close(run("Softmax", 11, {ones({1, 2, 4})}, axis), full({1, 2, 4}, 0.125), 1e-6));
  EXPECT_TRUE(is_close(run("Softmax", 13, {ones({1, 2, 4})}, axis), full({1, 2, 4}, 0.5), 1e-6));
}

TEST_P(Operators, OlderOpsetsHaveAttributesForInputs) {
  const Tensor x = tensor<float>({1, 2, 3, 4}, {2, 2});
  const Message axes = attribute("axes", Shape{1});
  EXPECT_TRUE(is_close(run("ReduceSum", 11, {x}, {axes}), tensor<float>({3, 7}, {2, 1})));
  EXPECT_EQ(run("Unsqueeze", 11, {x}, {axes}).shape(), (Shape{2, 1, 2}));
  EXPECT_TRUE(holds(run("Clip", 6, {x}, {attribute("max", 2.5)}), {1, 2, 2.5, 2.5}));
  const Messages bounds{attribute("starts", Shape{1}), attribute("ends", Shape{9}), axes};
  EXPECT_TRUE(holds(run("Slice", 9, {x}, bounds), {2, 4}));
  const Messages pads{attribute("pads", Shape{0, 1, 0, -1}), attribute("value", 9.0)};
  EXPECT_TRUE(holds(run("Pad", 2, {x}, pads), {9, 1, 9, 3}));
}

TEST_P(Operators, SliceTakesTheExtremeBoundsThatExportersWrite) {
  const auto slice = [](std::int64_t start, std::int64_t end, std::int64_t step) {
    return run("Slice", 18, {arange(5), int64s({start}), int64s({end}), {}, int64s({step})});
  };
  EXPECT_TRUE(holds(slice(-1, INT64_MIN, -2), {4, 2, 0}));
  EXPECT_TRUE(holds(slice(INT64_MAX, 0, INT64_MIN), {4}));
  EXPECT_TRUE(holds(slice(1, INT64_MAX, INT64_MAX), {1}));
  EXPECT_EQ(slice(1, 3, -1).numel(), 0);
}

TEST_P(Operators, IntegersNeverPassThroughFloats) {
  constexpr std::int64_t kOdd = (std::int64_t{1} << 60) + 1;
  EXPECT_TRUE(holds(run("Div", 18, {int64s({3 * kOdd, -7}), int64s({3, 2})}), {kOdd, -3}));
  EXPECT_TRUE(holds(run("ReduceMean", 18, {int64s({kOdd - 2, kOdd + 2})}), {kOdd}));
  EXPECT_TRUE(holds(run("MatMul", 18, {int64s({kOdd, 1}), int64s({1, 2})}), {kOdd + 2}));
  EXPECT_TRUE(holds(run("Pad", 18, {int64s({1}), int64s({1, 0}), full({}, kOdd)}), {kOdd, 1}));
}

TEST_P(Operators, QuantisedSumsAreExactPastWhatFloat32Holds) {
  const Tensor a = full({1, 1001}, 255, DType::uint8);
  const Tensor b = full({1001, 1}, -128, DType::int8);
  const Tensor zero_of_b = full({}, 127, DType::int8);
  EXPECT_TRUE(holds(run("MatMulInteger", 18, {a, b, {}, zero_of_b}), {-255 * 255 * 1001}));
  const Tensor y =
      run("ConvInteger", 18, {a.view({1, 1001, 1}), b.view({1, 1001, 1}), {}, zero_of_b});
  EXPECT_TRUE(holds(y, {-255 * 255 * 1001}));
}

TEST_P(Operators, TheEndsOfARealSignalsSpectrumAreReal) {
  const Tensor spectrum = run("DFT", 20, {input({6, 1})}, {attribute("onesided", 1)});
  EXPECT_TRUE(holds(spectrum.select(1, 1).slice(0, 0, 4, 3), {0, 0}));
}

TEST_P(Operators, SumsOfHalvesDoNotOverflowOnTheWay) {
  const Tensor x = full({4}, 300, DType::float16);
  EXPECT_TRUE(holds(run("ReduceL2", 18, {x}), {600}));
  EXPECT_TRUE(holds(run("LpNormalization", 18, {x}), {0.5, 0.5, 0.5, 0.5}));
}

TEST_P(Operators, AFullyMaskedQueryGivesZeros) {
  const Tensor x = ones({1, 1, 2, 2});
  const Tensor mask = tensor<bool>({false, false, true, false}, {2, 2});
  EXPECT_TRUE(holds(run("Attention", 23, {x, x, x, mask}), {0, 0, 1, 1}));
  EXPECT_TRUE(
      holds(run("Attention", 23, {x, x, x, mask}, {attribute("softcap", 5.0)}), {0, 0, 1, 1}));
}

TEST_P(Operators, EinsumBroadcastsAndContractsSeveralTerms) {
  const Tensor a = input({2, 1, 3, 4}).cpu();
  const Tensor b = input({5, 4, 6}).cpu();
  const Tensor c = input({6}).cpu();
  const Tensor y = run("Einsum", 18, {a, b, c}, {attribute("equation", "...ij, ...jk, k")});
  EXPECT_TRUE(is_close(y, matmul(matmul(a, b), c), 1e-5));
}

TEST_P(Operators, ARecurrentLayerStopsAtEachSequencesLength) {
  const Tensor x = tensor<float>({1, 1, 2, 2, 4, 4}, {3, 2, 1});
  const Tensor unit = ones({2, 1, 1});
  const Message relu = field(1, "activations") + field(20, 8) + field(9, "Relu") + field(9, "Relu");
  const Tensor y = run("RNN", 14, {x, unit, unit, {}, tensor<std::int32_t>({3, 2})},
                       {attribute("direction", "bidirectional"), relu});
  // Running sums, as [time, direction, batch].
  EXPECT_TRUE(holds(y, {1, 1, 7, 3, 3, 3, 6, 2, 7, 0, 4, 0}));
}

TEST_P(Operators, ARecurrentLayerTakesNoStepsOrNoSequences) {
  const Message both_ways = attribute("direction", "bidirectional");
  for (const auto& [type, gates] : {std::pair{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}}) {
    SCOPED_TRACE(type);
    const Tensor weights = ones({2, 4 * gates, 4});
    const std::vector<Tensor> no_steps = run_for(
        2, type, 14, {ones({0, 3, 4}), weights, weights, {}, {}, ones({2, 3, 4})}, {both_ways});
    EXPECT_EQ(no_steps.at(0).shape(), (Shape{0, 2, 3, 4}));
    EXPECT_TRUE(is_close(no_steps.at(1), zeros({2, 3, 4})));
    EXPECT_EQ(run(type, 14, {ones({3, 0, 4}), weights, weights}, {both_ways}).shape(),
              (Shape{3, 2, 0, 4}));
  }
}

TEST_P(Operators, ASequenceOfLengthZeroEndsInZeros) {
  const Tensor unit = ones({1, 1, 1});
  const Tensor lengths = tensor<std::int32_t>({0, 1});
  const std::vector<Tensor> outputs =
      run_for(2, "RNN", 14, {ones({1, 2, 1}), unit, unit, {}, lengths, ones({1, 2, 1})});
  EXPECT_TRUE(is_close(outputs.at(1).flatten(), tanh(tensor<float>({0, 2})), 1e-6));
}

TEST_P(Operators, BatchNormalizationTakesAVectorAsOneChannel) {
  const Tensor two = full({1}, 2.0);
  const Tensor y = run("BatchNormalization", 15, {counting({3}), two, two, two, ones({1})},
                       {attribute("epsilon", 0.0)});
  EXPECT_TRUE(is_close(y, tensor<float>({0, 2, 4}), 1e-6));
}

TEST_P(Operators, ConvTransposeMayCropMoreThanItsInputHas) {
  const Messages attributes{attribute("strides", Shape{3}), attribute("pads", Shape{2, 0}),
                            attribute("output_padding", Shape{1})};
  const Tensor y =
      run("ConvTranspose", 11, {ones({1, 1, 1}), ones({1, 1, 2}), full({1}, 7.0)}, attributes);
  EXPECT_TRUE(holds(y, {7}));
}

TEST_P(Operators, AnEmptyReductionAssigns) {
  const Tensor y = run("ScatterElements", 18, {counting({2}), int64s({1}), full({1}, 7.0)},
                       {attribute("reduction", "")});
  EXPECT_TRUE(holds(y, {1, 7}));
}

TEST_P(Operators, AnIndexTupleMayNotSpillIntoTheNextRow) {
  EXPECT_TRUE(holds(run("GatherND", 18, {arange(6).reshape({2, 3}), int64s({-1, -3})}), {3}));
  EXPECT_TRUE(fails(
      [] {
        run("GatherND", 18, {ones({2, 3}), int64s({0, 3})});
      },
      ErrorCode::out_of_range));
}

TEST_P(Operators, RandomOnesDrawAgainInEachRun) {
  const Model model = load(
      {{},
       {untyped("y")},
       {node("RandomUniform", {}, {"y"}, {attribute("shape", Shape{32}), attribute("low", 0.5)})}});
  const Tensor first = model.run(NamedTensors()).at(0);
  EXPECT_TRUE(((first >= 0.5) & (first <= 1)).all().item<bool>());
  EXPECT_FALSE(is_close(model.run(NamedTensors()).at(0), first));
}

TEST_P(Operators, NameTheNodeAndWhatIsWrong) {
  const Tensor x = ones({2, 3});
  EXPECT_TRUE(refuses("MatMul", {x, x}, {}, "inner sizes 3 and 2"));
  EXPECT_TRUE(refuses("Reshape", {x, int64s({4})}, {}, "6 elements"));
  EXPECT_TRUE(refuses("Squeeze", {x, int64s({0})}, {}, "is not 1"));
  EXPECT_TRUE(refuses("Pad", {x, int64s({1, 1})}, {}, "'pads' has 2 entries, but needs 4"));
  EXPECT_TRUE(refuses("DepthToSpace", {x}, {attribute("blocksize", 2)}, "rank 4"));
  EXPECT_TRUE(
      refuses("SpaceToDepth", {ones({1, 1, 2, 2})}, {attribute("blocksize", 0)}, "positive"));
  EXPECT_TRUE(refuses("Einsum", {x}, {attribute("equation", "ijk->i")}, "'ijk' does not fit"));
  EXPECT_TRUE(fails([&] { run("Concat", 18, {x}); }, ErrorCode::format, {"'axis' is missing"}));
  EXPECT_TRUE(fails([&] { run("Gemm", 18, {x}); }, ErrorCode::format, {"input 1 is missing"}));
}

TEST_P(Operators, AGrowingConcatenationCopiesEachPartOnce) {
  GraphSpec graph{.inputs = {untyped("p0")}, .outputs = {untyped("p8")}};
  Names parts{"p0"};
  const Tensor x = counting({2, 3}).to(device()) / 8;
  std::vector<Tensor> wanted{x};
  for (int i = 1; i <= 8; ++i) {
    const std::string joined = "joined" + std::to_string(i);
    graph.nodes.push_back(node("Concat", parts, {joined}, {attribute("axis", 1)}));
    graph.nodes.push_back(node("Softmax", {joined}, {parts.emplace_back("p" + std::to_string(i))}));
    wanted.push_back(softmax(cat(wanted, 1)));
  }
  const Model model = load(graph);
  Tensor y;
  const Graph run = capture(device(), [&] { y = model.run({x}).at(0); });
  run.replay();
  EXPECT_TRUE(is_close(y, wanted.back(), 1e-5));
  EXPECT_LE(run.kernel_count(), 2 * 8 + 1) << run.plan();
}

}  // namespace
}  // namespace tenon::test
