// Loops and recurrent layers whose bodies are planned once, whatever the trip count.
#include <algorithm>
#include <iterator>

#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

class Loops : public ModelTest {
 protected:
  // A Loop over `trips` whose body takes the trip number "i", the state, and gives `outputs`.
  static Message loop(const std::string& trips, const Names& initial, const Names& results,
                      const Names& state, const Names& outputs, const Messages& nodes) {
    GraphSpec body{{untyped("i" + trips), untyped("go" + trips)}, {untyped("go" + trips)}, nodes};
    std::ranges::transform(state, std::back_inserter(body.inputs), untyped);
    std::ranges::transform(outputs, std::back_inserter(body.outputs), untyped);
    Names inputs{trips, "yes"};
    inputs.insert(inputs.end(), initial.begin(), initial.end());
    return node("Loop", inputs, results, {attribute("body", body)});
  }

  static std::size_t kernel_count(const Model& model, const NamedTensors& inputs) {
    return Runner(model).inspect(inputs).times().size();
  }

  const Message yes_ = weight("yes", full({}, true));
};
TENON_TEST_ON_DEVICES(Loops);

TEST_P(Loops, StateMaySwapAndEveryTripIsCollected) {
  const Model model = load({{untyped("n"), untyped("a0"), untyped("b0")},
                            {untyped("last"), untyped("all")},
                            {loop("n", {"a0", "b0"}, {"last", "unused", "all"}, {"a", "b"},
                                  {"sum", "a", "b"}, {node("Add", {"a", "b"}, {"sum"})})},
                            {yes_}});
  for (const std::int64_t trips : {40, 3, 70, 1, 2, 50}) {
    Shape fibonacci{0, 1};
    while (std::ssize(fibonacci) < trips + 2) {
      fibonacci.push_back(fibonacci.back() + fibonacci[fibonacci.size() - 2]);
    }
    const std::vector<Tensor> outputs = model.run({full({}, trips), full({}, 1), full({}, 0)});
    EXPECT_EQ(outputs.at(0).item<std::int64_t>(), fibonacci.back());
    EXPECT_TRUE(equal(outputs.at(1).cpu(), int64s(fibonacci).slice(0, 0, trips)));
  }
}

TEST_P(Loops, NestedLoopsDoNotMultiplyTheirKernels) {
  const Message inner =
      loop("m", {"u"}, {"u1"}, {"v"}, {"v1"},
           {node("Gather", {"x", "im"}, {"item"}), node("Mul", {"item", "in"}, {"term"}),
            node("Add", {"v", "term"}, {"v1"})});
  const Model model =
      load({{untyped("n"), untyped("x")},
            {untyped("y")},
            {node("Size", {"x"}, {"m"}), loop("n", {"zero"}, {"y"}, {"u"}, {"u1"}, {inner})},
            {yes_, weight("zero", full({}, 0))}});
  for (const auto& [outer, length] : {std::pair{30, 40}, {5, 3}, {40, 50}, {2, 1}}) {
    const NamedTensors inputs{{"n", full({}, outer)}, {"x", arange(length)}};
    EXPECT_TRUE(
        holds(model.run(inputs).at(0), {0.25 * outer * (outer - 1) * length * (length - 1)}));
    EXPECT_LT(kernel_count(model, inputs), 20U);
  }
}

TEST_P(Loops, StateThatChangesShapeIsDrivenFromTheHost) {
  const Model model =
      load({{untyped("n"), untyped("x")},
            {untyped("y")},
            {loop("n", {"x"}, {"y"}, {"v"}, {"longer"},
                  {node("Concat", {"v", "x"}, {"longer"}, {attribute("axis", 0)})})},
            {yes_}});
  for (const std::int64_t trips : {2, 100, 5}) {
    EXPECT_TRUE(is_close(model.run({full({}, trips), floats({1, 2})}).at(0).cpu(),
                         tile(tensor({1.0F, 2.0F}), {trips + 1})));
  }
}

TEST_P(Loops, TheTripNumberMaySteerAShape) {
  const Model model =
      load({{untyped("n"), untyped("x")},
            {untyped("y")},
            {loop("n", {}, {"y"}, {}, {"total"},
                  {node("Unsqueeze", {"in", "zero"}, {"end"}),
                   node("Slice", {"x", "zero", "end"}, {"start"}),
                   node("ReduceSum", {"start"}, {"total"}, {attribute("keepdims", 0)})})},
            {yes_, weight("zero", int64s({0}))}});
  for (const std::int64_t trips : {40, 300, 3}) {
    const Tensor x = counting({trips});
    EXPECT_TRUE(is_close(model.run({full({}, trips), x}).at(0).cpu(), cumsum(x, 0) - x));
  }
}

TEST_P(Loops, SequencesThatShareAStartKeepTheirOwnEnds) {
  const auto join = [](const std::string& sequence, const std::string& output) {
    return node("ConcatFromSequence", {sequence}, {output},
                {attribute("axis", 0), attribute("new_axis", 1)});
  };
  const Model model = load(
      {{untyped("n")},
       {untyped("a"), untyped("b")},
       {node("SequenceEmpty", {}, {"none"}),
        loop("n", {"none"}, {"numbers"}, {"s"}, {"s1"},
             {node("SequenceInsert", {"s", "in"}, {"s1"})}),
        node("SequenceInsert", {"numbers", "n"}, {"up"}), node("Neg", {"n"}, {"minus"}),
        node("SequenceInsert", {"numbers", "minus"}, {"down"}), join("up", "a"), join("down", "b")},
       {yes_}});
  for (const std::int64_t trips : {300, 2, 3}) {
    const std::vector<Tensor> outputs = model.run({full({}, trips)});
    EXPECT_TRUE(equal(outputs.at(0).cpu(), arange(trips + 1)));
    EXPECT_TRUE(equal(outputs.at(1).cpu(), cat({arange(trips), int64s({-trips})})));
  }
}

// Clipping keeps a layer from being one node. A capture then unrolls it, and so is a reference that
// shares no loop with the run.
TEST_P(Loops, RecurrentLayersGiveWhatTheyDoUnrolled) {
  constexpr std::int64_t kHidden = 5;
  manual_seed(0);
  for (const auto& [type, gates] : {std::pair{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}}) {
    const Model model =
        load({{untyped("x"), untyped("lengths")},
              {untyped("y"), untyped("h")},
              {node(type, {"x", "w", "r", "b", "lengths"}, {"y", "h"},
                    {attribute("direction", "bidirectional"), attribute("clip", 2.0)})},
              {weight("w", randn({2, gates * kHidden, 3}) / 2),
               weight("r", randn({2, gates * kHidden, kHidden}) / 4),
               weight("b", randn({2, 2 * gates * kHidden}))}});
    for (const auto& [length, batch] :
         {std::pair{60, 2}, {7, 2}, {1, 3}, {90, 4}, {0, 2}, {2, 1}}) {
      const NamedTensors inputs{
          {"x", randn({length, batch, 3}).to(device())},
          {"lengths", randint(0, length + 1, {batch}).to(device(), DType::int32)}};
      std::vector<Tensor> wanted;
      capture(device(), [&] { wanted = model.run(inputs); }).replay();
      const std::vector<Tensor> outputs = model.run(inputs);
      EXPECT_TRUE(is_close(outputs.at(0), wanted.at(0), 1e-5)) << type << ' ' << length;
      EXPECT_TRUE(is_close(outputs.at(1), wanted.at(1), 1e-5)) << type << ' ' << length;
      EXPECT_LT(kernel_count(model, inputs), 80U);
    }
  }
}

}  // namespace
}  // namespace tenon::test
