// An index that is out of range names its node, however late it is found.
#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

class IndexErrors : public ModelTest {
 protected:
  static Message named(const std::string& name, const Message& unnamed) {
    constexpr int kName = 3;
    return unnamed + field(kName, name);
  }

  // Two lookups, of which only the second, with this name, takes the model's input.
  static Model lookups(const std::string& name) {
    return load({{untyped("ids")},
                 {untyped("y")},
                 {named("first", node("Gather", {"table", "order"}, {"sorted"})),
                  named(name, node("Gather", {"sorted", "ids"}, {"y"}))},
                 {weight("table", counting({100})), weight("order", arange(100))}});
  }

  // The message of the error that the call, or the wait for its result, throws.
  static std::string complaint(const std::function<Tensor()>& call) {
    try {
      call().cpu();
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::out_of_range);
      return error.what();
    }
    return "";
  }
};
TENON_TEST_ON_DEVICES(IndexErrors);

TEST_P(IndexErrors, NameTheNodeInTheFirstRunAndInReplays) {
  const Model model = lookups("embed");
  const auto run_bad = [&] { return model.run({int64s({0, 100})}).at(0); };
  EXPECT_TRUE(mentions(complaint(run_bad), {"Gather node 'embed'", "100"}));
  EXPECT_TRUE(holds(model.run({int64s({0, 99})}).at(0), {1, 100}));
  EXPECT_TRUE(mentions(complaint(run_bad), {"Gather node 'embed'", "100"}));
  EXPECT_EQ(model.plan_counts().built, 1U);
}

TEST_P(IndexErrors, NameTheNodeInACaptureButNotTheWorkAfterIt) {
  const Model model = lookups("embed");
  const Tensor ids = int64s({0, 100}).to(device());
  Tensor y;
  Graph graph = capture(device(), [&] { y = model.run({ids}).at(0); });
  const auto replay = [&] {
    graph.replay();
    return y;
  };
  EXPECT_TRUE(mentions(complaint(replay), {"Gather node 'embed'"}));

  const std::string own = complaint([&] { return index_select(ids, 0, ids); });
  EXPECT_TRUE(mentions(own, {"100"}));
  EXPECT_FALSE(mentions(own, {"embed"}));
}

TEST_P(IndexErrors, NameEachOperatorThatIndexes) {
  const Tensor x = ones({2, 3});
  const Tensor bad = int64s({0, 7});
  const auto names_itself = [](const std::string& type, const std::vector<Tensor>& inputs,
                               const Messages& attributes = {}) {
    return mentions(complaint([&] { return run(type, 18, inputs, attributes); }),
                    {"the " + type + " node that gives 'y0'"});
  };
  EXPECT_TRUE(names_itself("GatherElements", {x, bad.view({1, 2})}));
  EXPECT_TRUE(names_itself("GatherND", {x, bad}));
  EXPECT_TRUE(names_itself("ScatterElements", {x, bad.view({1, 2}), ones({1, 2})}));
  EXPECT_TRUE(names_itself("ScatterND", {x, bad, ones({})}));
  EXPECT_TRUE(names_itself("NegativeLogLikelihoodLoss", {x, bad}));
  EXPECT_TRUE(names_itself("MaxUnpool", {ones({1, 1, 2}), bad.view({1, 1, 2})},
                           {attribute("kernel_shape", Shape{2})}));
  EXPECT_TRUE(names_itself("RoiAlign", {ones({1, 1, 2, 2}), ones({2, 4}), bad},
                           {attribute("sampling_ratio", 1)}));
}

TEST_P(IndexErrors, NameTheInnermostNode) {
  const GraphSpec body{
      {untyped("id")}, {untyped("item")}, {named("pick", node("Gather", {"x0", "id"}, {"item"}))}};
  const Messages attributes{attribute("body", body), attribute("num_scan_inputs", 1)};
  EXPECT_TRUE(mentions(complaint([&] {
                         return run("Scan", 18, {int64s({1, 2})}, attributes);
                       }),
                       {"Gather node 'pick'"}));
}

TEST_P(IndexErrors, NameANodeThatRunsOnTheHostOnlyOnce) {
  const Model model = load({{},
                            {untyped("y")},
                            {named("pick", node("Gather", {"list", "list"}, {"y"}))},
                            {weight("list", int64s({0, 5}))}});
  EXPECT_EQ(complaint([&] { return model.run(NamedTensors()).at(0); }),
            "Gather node 'pick': index 5 is out of range for a dimension of size 2");
}

TEST_P(IndexErrors, ALongNameLeavesRoomForTheCause) {
  const Model model = lookups("%s" + std::string(5000, 'n'));
  EXPECT_TRUE(mentions(complaint([&] {
                         return model.run({int64s({0, 123})}).at(0);
                       }),
                       {"Gather node '%snnn", "123"}));
}

}  // namespace
}  // namespace tenon::test
