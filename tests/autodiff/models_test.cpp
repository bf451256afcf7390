// Gradients through ONNX models, and through the nodes that only models make.
#include "tests/autodiff/fixture.hpp"
#include "tests/microsoft/fixture.hpp"

namespace tenon::test {
namespace {

class ModelGradients : public GradientTest {
 protected:
  static Model load(const GraphSpec& graph, int opset = 20) {
    return from_file(model_file(graph, opset), device());
  }

  static Model one_node(const std::string& type, int input_count, const Messages& attributes = {}) {
    GraphSpec graph{.outputs = {untyped("y")}};
    Names names;
    for (int i = 0; i < input_count; ++i)
      graph.inputs.push_back(untyped(names.emplace_back("x" + std::to_string(i))));
    graph.nodes = {node(type, names, {"y"}, attributes)};
    return load(graph);
  }
};
TENON_TEST_ON_DEVICES(ModelGradients);

TEST_P(ModelGradients, ReachTheInputsOfANetwork) {
  const Model model = load({{untyped("x")},
                            {untyped("y")},
                            {node("Conv", {"x", "filters"}, {"a"}), node("Tanh", {"a"}, {"b"}),
                             node("Flatten", {"b"}, {"c"}), node("MatMul", {"c", "w"}, {"d"}),
                             node("Softmax", {"d"}, {"y"})},
                            {weight("filters", real({2, 1, 3, 3})), weight("w", real({8, 3}))}});
  EXPECT_DERIVATIVES(model.run(x)[0], real({2, 1, 4, 4}));

  const Tensor image = real({1, 1, 4, 4});
  const auto scaled = [&](const Tensor& x) { return x * model.run({image})[0]; };
  EXPECT_TRUE(is_close(slopes(scaled, real({1, 3})), model.run({image})[0]));
  Runner runner(model);
  EXPECT_TRUE(fails([&] { slopes([&](const Tensor& x) { return runner.run({x})[0]; }, image); },
                    ErrorCode::unsupported, {"runner", "differentiated"}));
}

// The optimiser moves the activation into the product, and a tape must see the nodes from before.
TEST_P(ModelGradients, OfAProductWithAnActivationInAnEarlierCapture) {
  const Model model = load({{untyped("x")},
                            {untyped("y")},
                            {node("MatMul", {"x", "w"}, {"a"}), node("Relu", {"a"}, {"y"})},
                            {weight("w", floats({1, -1, 2, -3}).view({2, 2}))}});
  const Tensor in = ones({1, 2}, device());
  model.run({in});
  Tensor out;
  const Graph graph = capture(device(), [&] { out = model.run({in})[0]; });
  const auto replayed = [&](const Tensor& x) {
    in.copy_from(x);
    graph.replay();
    return out;
  };
  EXPECT_TRUE(holds(slopes(replayed, ones_like(in)), {1, 2}));
}

TEST_P(ModelGradients, OfRecurrentLayers) {
  for (const auto& [type, gates] : {std::pair("LSTM", 4), std::pair("GRU", 3)}) {
    const Model model = one_node(type, 3, {attribute("hidden_size", 2)});
    EXPECT_DERIVATIVES(model.run(x)[0], real({3, 2, 2}), real({1, 2 * gates, 2}),
                       real({1, 2 * gates, 2}));
  }
}

TEST_P(ModelGradients, FollowABranchOnTheData) {
  const GraphSpec squared{{}, {untyped("s")}, {node("Mul", {"x", "x"}, {"s"})}};
  const GraphSpec negated{{}, {untyped("n")}, {node("Neg", {"x"}, {"n"})}};
  const Messages branches{attribute("then_branch", squared), attribute("else_branch", negated)};
  const Model model =
      load({{untyped("x")},
            {untyped("y")},
            {node("Greater", {"x", "zero"}, {"c"}), node("If", {"c"}, {"y"}, branches)},
            {weight("zero", reals({0}))}});
  const auto run = [&](const Tensor& x) { return model.run({x})[0]; };
  EXPECT_TRUE(holds(slopes(run, reals({3})), {6}));
  EXPECT_TRUE(holds(slopes(run, reals({-3})), {-1}));
}

TEST_P(ModelGradients, OfSamplingReachTheImageAndTheGrid) {
  const Model model = one_node("GridSample", 2, {attribute("align_corners", 1)});
  EXPECT_DERIVATIVES(model.run(x)[0], real({2, 2, 3, 4}), real({2, 2, 3, 2}) * 1.2);

  // Exactly on a pixel, where a tap's weight is zero, the slope is still that of the ramp.
  const Tensor ramp = reals({10, 12, 14}).expand({1, 1, 3, 3});
  const auto sample = [&](const Tensor& grid) { return model.run({ramp, grid})[0]; };
  EXPECT_TRUE(holds(slopes(sample, reals({0, 0}).view({1, 1, 1, 2})), {2, 0}));
}

TEST_P(ModelGradients, OfOverlappingFramesAndTheirWindow) {
  const Model model = load({{untyped("x"), untyped("window")},
                            {untyped("y")},
                            {node("STFT", {"x", "step", "window"}, {"y"})},
                            {weight("step", tensor(2))}});
  EXPECT_DERIVATIVES(model.run(x)[0], real({2, 11, 1}), real({5}));
}

TEST_P(ModelGradients, OfAnAppendToACache) {
  const Messages heads{attribute("num_heads", 2), attribute("kv_num_heads", 1)};
  const Names inputs{"q", "k", "v", "past_k", "past_v", "last", "total"};
  const Model model =
      load({{untyped("q"), untyped("k"), untyped("v"), untyped("past_k"), untyped("past_v")},
            {untyped("y"), untyped("keys")},
            {microsoft_node("GroupQueryAttention", inputs, {"y", "keys", "values"}, heads)},
            {weight("last", int32s({2})), weight("total", int32s({3}))}});
  const auto both = [](const Tensors& y) { return cat({y[0].flatten(), y[1].flatten()}); };
  EXPECT_DERIVATIVES(both(model.run(x)), real({1, 1, 16}), real({1, 1, 8}), real({1, 1, 8}),
                     real({1, 1, 4, 8}), real({1, 1, 4, 8}));
}

TEST_P(ModelGradients, OfBlockQuantisedWeightsAreThoseOfTheFloats) {
  const Messages sizes{attribute("K", 16), attribute("N", 2), attribute("bits", 4),
                       attribute("block_size", 16)};
  const Model model = load(
      {{untyped("x")},
       {untyped("y")},
       {microsoft_node("MatMulNBits", {"x", "codes", "scales"}, {"y"}, sizes)},
       {weight("codes", full({2, 1, 8}, 0xA9, DType::uint8)), weight("scales", floats({0.5, 2}))}});
  const auto run = [&](const Tensor& x) { return model.run({x})[0]; };
  // The codes alternate between 9 and 10, about a zero point of 8.
  EXPECT_TRUE(is_close(slopes(run, input({1, 16})), tile(floats({2.5, 5}), {1, 8}), 1e-6));
}

TEST_P(ModelGradients, OfNumbersThatAreReadOnTheHostAreRefused) {
  const Model model = one_node("Pad", 3);
  const auto pad_with = [&](const Tensor& filler) {
    return model.run({reals({1}), indices({1, 1}), filler})[0];
  };
  EXPECT_TRUE(
      fails([&] { slopes(pad_with, real({})); }, ErrorCode::unsupported, {"Pad", "no derivative"}));
}

TEST_P(ModelGradients, ThroughQuantisedProductsAreRefused) {
  const Tensor weights = ones({2, 2}, DType::int8);
  const Model model =
      load({{untyped("x")},
            {untyped("y")},
            {node("DynamicQuantizeLinear", {"x"}, {"q", "scale", "zero"}),
             node("MatMulInteger", {"q", "w", "zero"}, {"sums"}),
             node("Cast", {"sums"}, {"reals"}, {attribute("to", onnx_type(DType::float32))}),
             node("Mul", {"reals", "scale"}, {"y"})},
            {weight("w", weights)}});
  const auto run = [&](const Tensor& x) { return model.run({x})[0]; };
  EXPECT_TRUE(fails(
      [&] {
        slopes(run, input({1, 2}));
      },
      ErrorCode::unsupported, {"Cast", "no derivative"}));
}

}  // namespace
}  // namespace tenon::test
