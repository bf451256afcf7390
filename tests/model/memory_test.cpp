// A model's memory follows its largest run, not the number of shapes that it has met.
#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

constexpr std::int64_t kColumns = 1024;

class ModelMemory : public ModelTest {
 protected:
  void TearDown() override { device().set_memory_limit(0); }

  // Its input, its output and what lies between all grow with the rows.
  static Model running_totals() {
    return load({.inputs = {untyped("x")},
                 .outputs = {untyped("y")},
                 .nodes = {node("CumSum", {"x", "axis"}, {"sums"}),
                           node("CumSum", {"sums", "axis"}, {"y"})},
                 .weights = {weight("axis", full({}, 0))}});
  }

  static testing::AssertionResult is_right(const Model& model, std::int64_t rows) {
    const Tensor x = ones({rows, kColumns});
    return is_close(model.run({x}).at(0), cumsum(cumsum(x, 0), 0));
  }

  static std::uint64_t in_use() { return device().memory().in_use; }
};
TENON_TEST_ON_DEVICES(ModelMemory);

TEST_P(ModelMemory, SmallerShapesTakeNoMore) {
  const Model model = running_totals();
  ASSERT_TRUE(is_right(model, 64));
  const std::uint64_t after_largest = in_use();
  for (std::int64_t rows = 63; rows > 40; --rows) {
    ASSERT_TRUE(is_right(model, rows));
  }
  EXPECT_EQ(in_use(), after_largest);
}

TEST_P(ModelMemory, EarlierShapesStayRightAfterTheArenaHasGrown) {
  const Model model = running_totals();
  for (const std::int64_t rows : {3, 20, 3, 0, 21, 20, 90, 3, 21}) {
    EXPECT_TRUE(is_right(model, rows));
  }
  EXPECT_EQ(model.plan_counts().built, 5U);
}

TEST_P(ModelMemory, OutputsOutliveLaterRuns) {
  const Model model = running_totals();
  const Tensor first = model.run({ones({2, 1})}).at(0);
  ASSERT_TRUE(is_right(model, 2));
  EXPECT_TRUE(holds(first, {1, 3}));
}

TEST_P(ModelMemory, AnIdleModelGivesWayBeforeAnAllocationFails) {
  constexpr std::int64_t kRows = 64;
  const Model model = running_totals();
  const std::uint64_t before = in_use();
  ASSERT_TRUE(is_right(model, kRows));
  ASSERT_GE(in_use(), before + kRows * kColumns * sizeof(float));

  device().set_memory_limit(in_use());
  EXPECT_NO_THROW(empty({kRows, kColumns}, device()));
  EXPECT_TRUE(fails([&] { empty({4 * kRows, kColumns}, device()); }, ErrorCode::out_of_memory));
  device().set_memory_limit(0);
  EXPECT_TRUE(is_right(model, kRows));
}

}  // namespace
}  // namespace tenon::test
