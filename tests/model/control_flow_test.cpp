// Branches, loops, functions, sequences, and shapes that depend on the data.
#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

class ControlFlow : public ModelTest {
 protected:
  // Doubles x while its sum is below 100, at most `trips` times, and gives every sum too.
  static Model doubling() {
    const GraphSpec body{{untyped("i"), untyped("go"), untyped("v")},
                         {untyped("again"), untyped("doubled"), port("total", DType::float32, {})},
                         {node("Add", {"v", "v"}, {"doubled"}),
                          node("ReduceSum", {"doubled"}, {"total"}, {attribute("keepdims", 0)}),
                          node("Less", {"total", "limit"}, {"again"})}};
    return load({{untyped("trips"), untyped("x")},
                 {untyped("y"), untyped("totals")},
                 {node("Loop", {"trips", "yes", "x"}, {"y", "totals"}, {attribute("body", body)})},
                 {weight("limit", full({}, 100.0)), weight("yes", full({}, true))}});
  }
};
TENON_TEST_ON_DEVICES(ControlFlow);

TEST_P(ControlFlow, ABranchFollowsTheDataAndReadsOuterValues) {
  const GraphSpec negate{{}, {untyped("a")}, {node("Neg", {"x"}, {"a"})}};
  const GraphSpec twice{
      {}, {untyped("b")}, {node("Concat", {"x", "x"}, {"b"}, {attribute("axis", 0)})}};
  const Model model = load({
      {untyped("x")},
      {untyped("y")},
      {node("ReduceSum", {"x"}, {"total"}), node("Less", {"total", "zero"}, {"is_negative"}),
       node("If", {"is_negative"}, {"chosen"},
            {attribute("then_branch", negate), attribute("else_branch", twice)}),
       node("Add", {"chosen", "total"}, {"y"})},
      {weight("zero", zeros({}))},
  });
  EXPECT_TRUE(holds(model.run({floats({1, 2})}).at(0), {4, 5, 4, 5}));
  EXPECT_TRUE(holds(model.run({floats({1, -2})}).at(0), {-2, 1}));
  const std::uint64_t built = model.plan_counts().built;
  EXPECT_TRUE(holds(model.run({floats({0, 3})}).at(0), {3, 6, 3, 6}));
  EXPECT_EQ(model.plan_counts().built, built);
}

TEST_P(ControlFlow, ALoopEndsByItsConditionOrItsCount) {
  const Model model = doubling();
  const std::vector<Tensor> by_condition = model.run({full({}, 50), floats({5, 10})});
  EXPECT_TRUE(holds(by_condition.at(0), {40, 80}));
  EXPECT_TRUE(holds(by_condition.at(1), {30, 60, 120}));
  EXPECT_TRUE(holds(model.run({full({}, 2), floats({5, 10})}).at(1), {30, 60}));

  const std::vector<Tensor> never = model.run({full({}, 0), floats({5, 10})});
  EXPECT_TRUE(holds(never.at(0), {5, 10}));
  EXPECT_TRUE(is_close(never.at(1), zeros({0})));
}

TEST_P(ControlFlow, ALongLoopReusesThePlanOfItsBody) {
  const GraphSpec body{{untyped("i"), untyped("go"), untyped("v")},
                       {untyped("go"), untyped("next")},
                       {node("Add", {"v", "i"}, {"next"})}};
  const Model model = load({{untyped("x")},
                            {untyped("y")},
                            {node("Loop", {"trips", "", "x"}, {"y"}, {attribute("body", body)})},
                            {weight("trips", full({}, 1000))}});
  EXPECT_TRUE(holds(model.run({int64s({0, 1})}).at(0), {499500, 499501}));
  EXPECT_LE(model.plan_counts().built, 3U);
}

TEST_P(ControlFlow, ASubgraphMayListItsWeightsAmongItsInputs) {
  const Messages ten{weight("k", full({}, 10.0))};
  const GraphSpec branch{{untyped("k")}, {untyped("a")}, {node("Add", {"x0", "k"}, {"a"})}, ten};
  const Messages branches{attribute("then_branch", branch), attribute("else_branch", branch)};
  EXPECT_TRUE(holds(run("If", 9, {ones({1})}, branches), {11}));

  const GraphSpec loop{{untyped("i"), untyped("go"), untyped("v"), untyped("k")},
                       {untyped("go"), untyped("a")},
                       {node("Add", {"v", "k"}, {"a"})},
                       ten};
  EXPECT_TRUE(holds(run("Loop", 9, {full({}, 3), {}, ones({1})}, {attribute("body", loop)}), {31}));

  const GraphSpec scan{
      {untyped("k"), untyped("v")}, {untyped("a")}, {node("Add", {"v", "k"}, {"a"})}, ten};
  const Messages scanning{attribute("body", scan), attribute("num_scan_inputs", 1)};
  EXPECT_TRUE(holds(run("Scan", 9, {counting({2})}, scanning), {11, 12}));
  EXPECT_TRUE(holds(run("Scan", 8, {{}, counting({1, 2})}, scanning), {11, 12}));
}

TEST_P(ControlFlow, ALoopsBodyGetsItsNumberAndConditionInTheRanksThatItDeclares) {
  const auto shown = [](const Names& declared, const Shape& given, int trips) {
    const GraphSpec body{{port("i", DType::int64, declared), port("go", DType::boolean, declared)},
                         {untyped("go"), untyped("i"), untyped("go")}};
    return run_for(2, "Loop", 13, {full(given, trips), full(given, true)},
                   {attribute("body", body)});
  };
  for (const int trips : {2, 300}) {  // Unrolled, and not.
    const std::vector<Tensor> lists = shown({"1"}, {}, trips);
    EXPECT_TRUE(is_close(lists.at(0), arange(trips).view({trips, 1})));
    EXPECT_EQ(lists.at(1).shape(), (Shape{trips, 1}));
    const std::vector<Tensor> scalars = shown({}, {1}, trips);
    EXPECT_TRUE(is_close(scalars.at(0), arange(trips)));
    EXPECT_EQ(scalars.at(1).shape(), (Shape{trips}));
  }
}

TEST_P(ControlFlow, AShapeMayDependOnTheDataOutsideACapture) {
  const Model model = load({{untyped("x")},
                            {untyped("y")},
                            {node("Relu", {"x"}, {"kept"}), node("NonZero", {"kept"}, {"places"}),
                             node("Gather", {"x", "places"}, {"y"})}});
  EXPECT_TRUE(holds(model.run({floats({3, -1, 5})}).at(0), {3, 5}));
  EXPECT_EQ(model.run({floats({-3, -1, 0})}).at(0).shape(), (Shape{1, 0}));

  const Tensor x = floats({1, 2, 3});
  EXPECT_TRUE(
      fails([&] { capture(device(), [&] { model.run({x}); }); }, ErrorCode::capture, {"NonZero"}));
}

TEST_P(ControlFlow, SequencesAreSplitChangedAndJoined) {
  const Model model = load({
      {untyped("x")},
      {untyped("y"), untyped("length")},
      {node("SplitToSequence", {"x", "two"}, {"parts"}),
       node("SequenceAt", {"parts", "two"}, {"last"}), node("SequenceErase", {"parts"}, {"front"}),
       node("SequenceInsert", {"front", "last", "zero"}, {"turned"}),
       node("SequenceLength", {"turned"}, {"length"}),
       node("ConcatFromSequence", {"turned"}, {"y"}, {attribute("axis", 0)})},
      {weight("zero", full({}, 0)), weight("two", full({}, 2))},
  });
  const std::vector<Tensor> outputs = model.run({floats({1, 2, 3, 4, 5})});
  EXPECT_TRUE(holds(outputs.at(0), {5, 1, 2, 3, 4}));
  EXPECT_TRUE(holds(outputs.at(1), {3}));
}

// local.Leak(a) = LeakyRelu(a, alpha = slope), or a call of itself.
Message leak_function(const Message& body) {
  enum { kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpset = 9, kDomain = 10, kDefault = 11 };
  constexpr int kFunctionOfModel = 25;
  return field(kFunctionOfModel, field(kName, "Leak") + field(kDomain, "local") +
                                     field(kInput, "a") + field(kOutput, "b") + field(kNode, body) +
                                     field(kOpset, opset_import(18)) +
                                     field(kDefault, attribute("slope", 0.5)));
}

Message call_leak(const std::string& input, const std::string& output, const Messages& attributes) {
  constexpr int kDomain = 7;
  return node("Leak", {input}, {output}, attributes) + field(kDomain, "local");
}

TEST_P(ControlFlow, AFunctionTakesAttributesOrItsDefaults) {
  constexpr int kReference = 21;
  const Message alpha = attribute("alpha", 0.0) + field(kReference, "slope");
  const Message file = model_file(
      {{untyped("x")},
       {untyped("y")},
       {call_leak("x", "half", {}), call_leak("half", "y", {attribute("slope", 0.25)})}});
  const Model model =
      from_file(file + leak_function(node("LeakyRelu", {"a"}, {"b"}, {alpha})), device());
  EXPECT_TRUE(holds(model.run({floats({-8, 3})}).at(0), {-1, 3}));
  EXPECT_TRUE(fails([&] { from_file(file + leak_function(call_leak("a", "b", {}))); },
                    ErrorCode::unsupported, {"calls itself"}));
}

}  // namespace
}  // namespace tenon::test
