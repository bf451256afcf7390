// What a model that meets ever new shapes holds on a device.
#include "tests/model/model_test.hpp"
#include "tests/standin/fixture.hpp"

namespace tenon::test {
namespace {

class Plans : public StandinTest {
 protected:
  // Gives the running totals of the sums of its input's rows, of 100 elements each.
  Model load(std::size_t max_plans) const {
    ModelOptions options(device_);
    options.max_plans = max_plans;
    const GraphSpec graph{
        .inputs = {untyped("x")},
        .outputs = {untyped("y")},
        .nodes = {node("MatMul", {"x", "w"}, {"sums"}), node("CumSum", {"sums", "axis"}, {"y"})},
        .weights = {weight("w", ones({100, 1})), weight("axis", full({}, 0))}};
    return from_file(model_file(graph), options);
  }

  static testing::AssertionResult is_right(const Model& model, std::int64_t rows) {
    const Tensor wanted = cumsum(ones({rows, 1}) * 100, 0);
    return is_close(model.run({ones({rows, 100})}).at(0).cpu(), wanted);
  }
};

TEST_F(Plans, ADroppedPlansExecutableServesTheNextPlan) {
  const standin::Holdings before = standin::holdings();
  {
    const Model model = load(1);
    ASSERT_TRUE(is_right(model, 2));
    for (std::int64_t rows = 3; rows < 20; ++rows) {
      ASSERT_TRUE(is_right(model, rows));
      ASSERT_EQ(standin::holdings().executables, before.executables + 1);
    }
  }
  EXPECT_EQ(standin::holdings().executables, before.executables);
  EXPECT_EQ(standin::holdings().allocations, before.allocations);
}

TEST_F(Plans, NewShapesNeitherPileUpMemoryNorPrepareWeightsAgain) {
  const Model model = load(4);
  for (std::int64_t rows = 20; rows < 30; ++rows) {
    ASSERT_TRUE(is_right(model, rows));
  }
  const standin::Holdings settled = standin::holdings();
  const int packs = standin::totals().packs;
  for (std::int64_t rows = 30; rows < 100; ++rows) {
    ASSERT_TRUE(is_right(model, rows));
  }
  EXPECT_EQ(standin::holdings(), settled);
  EXPECT_EQ(standin::totals().packs, packs);
}

TEST_F(Plans, AFaultAnywhereInANewPlanSparesTheNextRun) {
  const Model model = load(1);
  bool was_reached = true;
  for (int successes = 0; was_reached; ++successes) {
    ASSERT_TRUE(is_right(model, 2));
    ASSERT_TRUE(is_right(model, 3));
    standin::fail_after(successes);
    try {
      EXPECT_TRUE(is_right(model, 4));
    } catch (const Error&) {
      EXPECT_FALSE(standin::failure_is_pending());
    }
    was_reached = !standin::failure_is_pending();
    standin::fail_after(-1);
    ASSERT_TRUE(is_right(model, 4)) << "after a fault in call " << successes;
  }
}

}  // namespace
}  // namespace tenon::test
