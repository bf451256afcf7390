// Random operators, and the generators that they draw from.
#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

constexpr std::int64_t kDraws = 128;

class RandomOperators : public ModelTest {
 protected:
  static Model model_of(const Messages& nodes, const Messages& weights = {}) {
    return load({{untyped("x")}, {untyped("y")}, nodes, weights});
  }

  static Message uniform_like(const std::string& input, const std::string& output, double seed) {
    return node("RandomUniformLike", {input}, {output}, {attribute("seed", seed)});
  }

  // A plan that ends before its first node is never replayed, and so could hide a stray draw.
  static Message earlier_work() { return node("Neg", {"x"}, {"negated"}); }

  static Tensor draw(const Model& model, const Shape& shape = {kDraws}) {
    return model.run({full(shape, 0.5)}).at(0).cpu();
  }

  // What a node with that seed gives in its first runs, as [runs, kDraws].
  static Tensor sequence(double seed, int runs) {
    const Model model = model_of({uniform_like("x", "y", seed)});
    std::vector<Tensor> draws(runs);
    for (Tensor& one : draws) {
      one = draw(model);
    }
    return stack(draws);
  }

  // A model for each operator that draws.
  static std::vector<Model> one_of_each(int seed) {
    const Message real_seed = attribute("seed", static_cast<double>(seed));
    const Message shape = attribute("shape", Shape{kDraws});
    return {
        model_of({node("RandomUniform", {}, {"y"}, {real_seed, shape})}),
        model_of({node("RandomNormal", {}, {"y"}, {real_seed, shape})}),
        model_of({node("RandomUniformLike", {"x"}, {"y"}, {real_seed})}),
        model_of({node("RandomNormalLike", {"x"}, {"y"}, {real_seed})}),
        model_of({node("Bernoulli", {"x"}, {"y"}, {real_seed})}),
        model_of({node("Multinomial", {"x"}, {"y"}, {real_seed, attribute("sample_size", 16)})}),
        model_of({node("Dropout", {"x", "", "yes"}, {"y"}, {attribute("seed", seed)})},
                 {weight("yes", full({}, true))}),
    };
  }
};
TENON_TEST_ON_DEVICES(RandomOperators);

TEST_P(RandomOperators, ASeedFixesTheSequenceOfEachLoad) {
  const std::vector<Model> models = one_of_each(3);
  const std::vector<Model> twins = one_of_each(3);
  const std::vector<Model> others = one_of_each(4);
  const Shape shape{2, kDraws};
  for (std::size_t i = 0; i < models.size(); ++i) {
    SCOPED_TRACE(i);
    const Tensor first = draw(models[i], shape);
    const Tensor second = draw(models[i], shape);
    EXPECT_FALSE(is_close(second, first));
    EXPECT_TRUE(is_close(draw(twins[i], shape), first));
    EXPECT_TRUE(is_close(draw(twins[i], shape), second));
    EXPECT_FALSE(is_close(draw(others[i], shape), first));
  }
  EXPECT_FALSE(is_close(sequence(0.25, 1), sequence(0.5, 1)));
}

TEST_P(RandomOperators, ASeedGivesTheSameNumbersOnEveryDevice) {
  const Model on_cpu =
      from_file(model_file({{untyped("x")}, {untyped("y")}, {uniform_like("x", "y", 1)}}));
  EXPECT_TRUE(is_close(draw(on_cpu), sequence(1, 1)[0]));
}

TEST_P(RandomOperators, OnlyANodeWithoutASeedUsesTheDevicesGenerator) {
  const Model seeded = model_of({uniform_like("x", "y", 0)});
  const Model unseeded = model_of({node("RandomUniformLike", {"x"}, {"y"})});
  const Tensor wanted = sequence(0, 2);
  manual_seed(0);
  const Tensor of_device = draw(unseeded);
  EXPECT_FALSE(is_close(of_device, wanted[0]));
  for (int run = 0; run < 2; ++run) {
    manual_seed(0);
    EXPECT_TRUE(is_close(draw(seeded), wanted[run]));
    EXPECT_TRUE(is_close(draw(unseeded), of_device));
  }
}

TEST_P(RandomOperators, EachNodeHasAGeneratorOfItsOwn) {
  const Model model = model_of({uniform_like("x", "a", 1), uniform_like("x", "b", 1),
                                node("Concat", {"a", "b"}, {"y"}, {attribute("axis", 0)})});
  EXPECT_TRUE(is_close(draw(model), tile(sequence(1, 1)[0], {2})));
}

TEST_P(RandomOperators, TheSequenceGoesOnThroughNewPlansAndCaptures) {
  const Tensor wanted = sequence(1, 5);
  const Model model = model_of({uniform_like("x", "y", 1)});
  EXPECT_TRUE(is_close(draw(model), wanted[0]));
  EXPECT_TRUE(is_close(draw(model, {2, kDraws / 2}).flatten(), wanted[1]));
  device().trim();
  EXPECT_TRUE(is_close(draw(model), wanted[2]));

  const Tensor x = zeros({kDraws}).to(device());
  Tensor y;
  Graph graph = capture(device(), [&] { y = model.run({x}).at(0); });
  for (int run = 3; run < 5; ++run) {
    graph.replay();
    EXPECT_TRUE(is_close(y.cpu(), wanted[run]));
  }
}

// The longer loop is unrolled in part before it is given up for a plan of its body.
TEST_P(RandomOperators, ALoopDrawsOnceInEachIterationWhetherOrNotItIsUnrolled) {
  const GraphSpec body{
      {untyped("i"), untyped("go")}, {untyped("go"), untyped("r")}, {uniform_like("x", "r", 1)}};
  for (const int trips : {3, 260}) {
    const Model model =
        model_of({earlier_work(), node("Loop", {"trips", ""}, {"y"}, {attribute("body", body)})},
                 {weight("trips", full({}, trips))});
    const Tensor first = draw(model);
    EXPECT_TRUE(is_close(cat({first, draw(model)}), sequence(1, 2 * trips))) << trips;
  }
}

TEST_P(RandomOperators, ABranchThatWaitsForDataDrawsOnce) {
  const GraphSpec branch{
      {}, {untyped("r")}, {uniform_like("x", "r", 1), node("NonZero", {"x"}, {"places"})}};
  const Model model = model_of(
      {earlier_work(), node("If", {"yes"}, {"y"},
                            {attribute("then_branch", branch), attribute("else_branch", branch)})},
      {weight("yes", full({}, true))});
  EXPECT_TRUE(is_close(draw(model), sequence(1, 1)[0]));
}

TEST_P(RandomOperators, DropoutInTrainingDropsItsRatioAndScalesTheRest) {
  const auto drop = [](double ratio) {
    return run_for(2, "Dropout", 13, {full({10000}, 3.0), full({}, ratio), full({}, true)},
                   {attribute("seed", 1)});
  };
  const std::vector<Tensor> outputs = drop(0.25);
  const Tensor is_kept = outputs.at(1).to(DType::float32);
  EXPECT_TRUE(is_close(outputs.at(0), is_kept * 4, 1e-6));
  EXPECT_NEAR(is_kept.mean().item<float>(), 0.75, 0.02);
  EXPECT_TRUE(fails([&] { drop(1); }, ErrorCode::invalid_argument, {"ratio"}));
}

}  // namespace
}  // namespace tenon::test
