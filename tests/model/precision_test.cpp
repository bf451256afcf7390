// Which values get 16 bits in a model that asks for them.
#include <string>

#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

class LowPrecision : public ModelTest {
 protected:
  static Tensor random(const Shape& shape) { return randn(shape, {}, Generator(1)) / 4; }

  // The plan in float16 of nodes that lead from x to y, whose answer it also checks.
  static std::string plan_of(const Messages& nodes, const Messages& more_weights = {}) {
    Messages weights{weight("w", random({16, 16})), weight("row", random({16}) + 1)};
    weights.insert(weights.end(), more_weights.begin(), more_weights.end());
    const Message file = model_file({{untyped("x")}, {untyped("y")}, nodes, weights});
    const Tensor x = random({6, 16}).to(device());
    const Model lowered = from_file(file, {device(), Precision::f16});
    Tensor y;
    const Graph graph = capture(device(), [&] { y = lowered.run({x}).at(0); });
    graph.replay();
    EXPECT_TRUE(is_close(y, from_file(file, device()).run({x}).at(0), 1e-2)) << graph.plan();
    return graph.plan();
  }

  // The CPU's kernels compute in float32, whatever their neighbours store.
  static bool keeps_halves() { return GetParam() == "cuda"; }
};
TENON_TEST_ON_DEVICES(LowPrecision);

TEST_P(LowPrecision, AGatherPassesOnTheResultOfAProduct) {
  const std::string plan =
      plan_of({node("MatMul", {"x", "w"}, {"scores"}), node("Gather", {"scores", "rows"}, {"some"}),
               node("MatMul", {"some", "w"}, {"y"})},
              {weight("rows", int64s({4, 0, 3}))});
  EXPECT_TRUE(mentions(plan, {"gather float16[6, 16]"}));
}

TEST_P(LowPrecision, AGatherLeavesItsTableAsItIs) {
  const std::string plan =
      plan_of({node("Gather", {"x", "rows"}, {"some"}), node("MatMul", {"some", "w"}, {"y"})},
              {weight("rows", int64s({4, 0, 3}))});
  EXPECT_TRUE(mentions(plan, {"gather float32[6, 16]"}));
}

TEST_P(LowPrecision, AGatherLeavesAFactorThatOthersNeedInFloat32) {
  const std::string plan =
      plan_of({node("Abs", {"x"}, {"table"}), node("MatMul", {"table", "w"}, {"product"}),
               node("Softmax", {"table"}, {"shares"}), node("Gather", {"table", "rows"}, {"some"}),
               node("Sum", {"product", "shares", "some"}, {"y"})},
              {weight("rows", int64s({4, 0, 3, 3, 1, 5}))});
  EXPECT_TRUE(mentions(plan, {"gather float32[6, 16]"}));
}

TEST_P(LowPrecision, WhatIsConcatenatedWithAProductKeepsItsRange) {
  for (const char* type : {"Abs", "ReduceL1"}) {
    plan_of({node("MatMul", {"x", "w"}, {"product"}), node("Mul", {"x", "huge"}, {"large"}),
             node(type, {"large"}, {"size"}), node("Expand", {"size", "shape"}, {"sizes"}),
             node("Concat", {"product", "sizes"}, {"both"}, {attribute("axis", 1)}),
             node("Asinh", {"both"}, {"y"})},
            {weight("huge", full({16}, 1e6)), weight("shape", int64s({6, 1}))});
  }
}

TEST_P(LowPrecision, AttentionWithAScaleForEachRowDoesNotOverflowItsQueries) {
  const std::string plan =
      plan_of({node("Mul", {"x", "large"}, {"q"}), node("MatMul", {"q", "keys"}, {"raw"}),
               node("Mul", {"raw", "scales"}, {"scores"}), node("Softmax", {"scores"}, {"shares"}),
               node("MatMul", {"shares", "w"}, {"y"})},
              {weight("large", full({16}, 1e3)), weight("keys", random({16, 16}) / 2e4),
               weight("scales", random({6, 1}) * 10 + 200)});
  EXPECT_TRUE(mentions(plan, {"attention"}));
}

TEST_P(LowPrecision, ANormalisationRoundsForTheProgramThatMakesAFactor) {
  const std::string plan =
      plan_of({node("LayerNormalization", {"x", "row"}, {"normal"}),
               node("Mul", {"normal", "x"}, {"gated"}), node("MatMul", {"gated", "w"}, {"y"})});
  if (keeps_halves()) {
    EXPECT_TRUE(mentions(plan, {"normalize float32[6, 16], float32[16] -> float16[6, 16]"}));
  }
}

TEST_P(LowPrecision, ANormalisationWithHugeWeightsKeepsItsRange) {
  plan_of({node("LayerNormalization", {"x", "huge"}, {"normal"}),
           node("Mul", {"normal", "x"}, {"gated"}), node("Div", {"gated", "huge"}, {"scaled"}),
           node("MatMul", {"scaled", "w"}, {"y"})},
          {weight("huge", full({16}, 1e6))});
}

TEST_P(LowPrecision, AHiddenStateIsRoundedOnlyIfItIsAPlainSum) {
  const Message product = node("MatMul", {"x", "w"}, {"branch"});
  const Message normalization = node("LayerNormalization", {"state", "row"}, {"y"});
  const std::string plan =
      plan_of({product, node("Sum", {"x", "branch", "branch"}, {"state"}), normalization});
  if (keeps_halves()) {
    EXPECT_TRUE(mentions(plan, {"normalize float16[6, 16]"}));
  }
  plan_of({product, node("Mul", {"branch", "huge"}, {"scaled"}),
           node("Add", {"x", "scaled"}, {"state"}), normalization},
          {weight("huge", full({16}, 1e6))});
}

}  // namespace
}  // namespace tenon::test
