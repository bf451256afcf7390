// What a model that meets ever new shapes holds on a device.
#include <algorithm>

#include "tests/model/model_test.hpp"
#include "tests/model/small_decoder.hpp"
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

TEST_F(Plans, ExecutablesDoNotPileUp) {
  const standin::Holdings before = standin::holdings();
  {
    const Model model = load(1);
    for (std::int64_t rows = 2; rows < 20; ++rows) {
      ASSERT_TRUE(is_right(model, rows));
      ASSERT_TRUE(is_right(model, rows));
      // That of the first shape; and for all others, one for passing runs and one that is kept.
      ASSERT_LE(standin::holdings().executables, before.executables + 3);
    }
  }
  EXPECT_EQ(standin::holdings().executables, before.executables);
  EXPECT_EQ(standin::holdings().allocations, before.allocations);
}

TEST_F(Plans, OnlySizesThatComeAgainGetAnExecutableOfTheirOwn) {
  const Model model = load(0);
  ASSERT_TRUE(is_right(model, 100));
  const int loads = standin::totals().executable_loads;
  for (std::int64_t rows = 99; rows > 80; --rows) {
    ASSERT_TRUE(is_right(model, rows));
  }
  EXPECT_EQ(standin::totals().executable_loads, loads);
  for (int run = 0; run < 5; ++run) {
    ASSERT_TRUE(is_right(model, 50));
  }
  EXPECT_EQ(standin::totals().executable_loads, loads + 1);
}

TEST_F(Plans, NewLengthsAreNotTracedAgain) {
  const Model model = load(0);
  ASSERT_TRUE(is_right(model, 2));
  ASSERT_TRUE(is_right(model, 3));
  standin::take_ranges();
  for (std::int64_t rows = 4; rows < 60; ++rows) {
    ASSERT_TRUE(is_right(model, rows));
  }
  const std::vector<std::string> ranges = standin::take_ranges();
  EXPECT_EQ(std::ranges::count(ranges, "model run"), 56);
  EXPECT_EQ(std::ranges::count(ranges, "model plan"), 0);
}

TEST_F(Plans, ATokenReplaysAnUnchangedExecutableAndAllocatesNothing) {
  const Runner runner(from_file(model_file(small_decoder()), device_));
  runner.carry_caches();
  const Tensor token = int64s({1}).view({1, 1}).to(device_);
  const Tensor logits = empty({1, 1, kVocabulary}, device_);
  const auto decode = [&](int count) {
    for (int i = 0; i < count; ++i) {
      runner.run_into({{"input_ids", token}}, {{"logits", logits}});
    }
  };
  decode(8);
  const standin::Totals warm = standin::totals();
  standin::take_ranges();
  decode(240);
  EXPECT_EQ(standin::totals().executable_loads, warm.executable_loads);
  EXPECT_EQ(standin::totals().allocations, warm.allocations);
  EXPECT_EQ(standin::totals().waits, warm.waits);

  decode(400);  // The capacity doubles twice.
  EXPECT_LE(standin::totals().executable_loads, warm.executable_loads + 4);
  EXPECT_EQ(std::ranges::count(standin::take_ranges(), "model plan"), 0);
}

TEST_F(Plans, ResizingServesEverySizeWithAFewPrograms) {
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    const Message how = attribute("mode", mode);
    const Message file = model_file(
        {{untyped("x")},
         {untyped("y")},
         {node("Resize", {"x", "", "scales"}, {"small"}, {how}), node("Shape", {"x"}, {"sizes"}),
          node("Resize", {"small", "", "", "sizes"}, {"y"}, {how})},
         {weight("scales", tensor({0.5, 0.75}))}});
    const Model model = from_file(file, device_);
    std::ptrdiff_t traces = 0;
    for (std::int64_t size = 20; size < 50; ++size) {
      const Tensor x = randn({size, 80 - size}, {}, Generator(size));
      standin::take_ranges();
      const Tensor y = model.run({x}).at(0).cpu();
      traces += std::ranges::count(standin::take_ranges(), "model plan");
      ASSERT_TRUE(is_close(y, from_file(file).run({x}).at(0), 1e-6)) << mode << ' ' << size;
    }
    EXPECT_LE(traces, 5) << mode;
  }
}

TEST_F(Plans, OperatorsOnImagesServeEverySizeWithAFewPrograms) {
  const Messages doubling{attribute("strides", Shape{2, 2}), attribute("pads", Shape(4, 1))};
  const Messages same_size{attribute("pads", Shape(4, 1))};
  const Message moves = node("Conv", {"x", "flow"}, {"moves"});
  const Messages cases[] = {
      {node("Resize", {"x", "", "", "sizes"}, {"y"},
            {attribute("mode", "linear"), attribute("antialias", 1)})},
      {node("ConvTranspose", {"x", "taps"}, {"y"}, doubling)},
      {node("ConvTranspose", {"x", "few"}, {"y"}, doubling)},
      {node("MaxPool", {"x"}, {"best", "y"}, {attribute("kernel_shape", Shape{7, 7})})},
      {node("RoiAlign", {"x", "regions", "images"}, {"y"}, {attribute("sampling_ratio", 2)})},
      {node("Conv", {"x", "offsets"}, {"moves"}),
       node("DeformConv", {"x", "taps", "moves"}, {"y"}, same_size)},
      {moves, node("Transpose", {"moves"}, {"grid"}, {attribute("perm", Shape{0, 2, 3, 1})}),
       node("GridSample", {"x", "grid"}, {"y"})},
  };
  const auto random = [](const Shape& shape) { return randn(shape, {}, Generator(1)) / 16; };
  const Messages weights{weight("sizes", int64s({1, 64, 6, 6})),
                         weight("taps", random({64, 64, 3, 3})),
                         weight("few", random({64, 2, 3, 3})),
                         weight("flow", random({2, 64, 1, 1})),
                         weight("offsets", random({18, 64, 1, 1})),
                         weight("regions", tensor<float>({1, 2, 9, 14}, {1, 4})),
                         weight("images", int64s({0}))};
  for (const Messages& nodes : cases) {
    const Message file = model_file({{untyped("x")}, {untyped("y")}, nodes, weights}, 22);
    const Model model = from_file(file, device_);
    std::ptrdiff_t traces = 0;
    for (std::int64_t size = 13; size < 25; ++size) {
      const Tensor x = randn({1, 64, size, 50 - size}, {}, Generator(size));
      standin::take_ranges();
      const Tensor y = model.run({x}).at(0).cpu();
      traces += std::ranges::count(standin::take_ranges(), "model plan");
      ASSERT_TRUE(is_close(y, from_file(file).run({x}).at(0), 1e-5))
          << &nodes - cases << ' ' << size;
    }
    EXPECT_LE(traces, 4) << &nodes - cases;
  }
}

TEST_F(Plans, FloatCountersAndNegativeStartsAreNotTracedForEachValue) {
  const GraphSpec body{
      {untyped("i"), untyped("go"), untyped("count")},
      {untyped("more"), untyped("next")},
      {node("Add", {"count", "one"}, {"next"}), node("Less", {"next", "end"}, {"more"})}};
  const Model counter =
      from_file(model_file({{},
                            {untyped("y")},
                            {node("Loop", {"", "yes", "one"}, {"y"}, {attribute("body", body)})},
                            {weight("one", ones({})), weight("end", full({}, 400.0)),
                             weight("yes", full({}, true))}}),
                device_);
  const Model tail = from_file(model_file({{untyped("x"), untyped("start")},
                                           {untyped("y")},
                                           {node("Slice", {"x", "start", "end"}, {"y"})},
                                           {weight("end", int64s({INT64_MAX}))}}),
                               device_);
  standin::take_ranges();
  EXPECT_TRUE(holds(counter.run(NamedTensors()).at(0), {400}));
  for (std::int64_t count = 2; count < 30; ++count) {
    ASSERT_TRUE(
        is_close(tail.run({arange(40), int64s({-count})}).at(0).cpu(), arange(40 - count, 40)));
  }
  EXPECT_LE(std::ranges::count(standin::take_ranges(), "model plan"), 6);
}

TEST_F(Plans, ProgramsOfFixedSizesDoNotPileUpTheirConstants) {
  constexpr std::int64_t kLargest = 1024;
  constexpr std::uint64_t kBytesOfEach = kLargest * kLargest * sizeof(float);
  const Model model = from_file(
      model_file({{untyped("x")},
                  {untyped("y")},
                  {node("EyeLike", {"x"}, {"eye"}), node("MatMul", {"x", "eye"}, {"y"})}}));
  const std::uint64_t before = Device::cpu().memory().in_use;
  for (std::int64_t size = kLargest; size > kLargest - 20; --size) {
    model.run({zeros({size, size})});
  }
  EXPECT_LT(Device::cpu().memory().in_use - before, 12 * kBytesOfEach);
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
