// What a capture records, and what a replay reads and writes.
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

class Capture : public DeviceTest {
 protected:
  Tensor x_ = floats({1, 2});
  Tensor y_;
};
TENON_TEST_ON_DEVICES(Capture);

TEST_P(Capture, RunsNothing) {
  const Graph graph = capture(device(), [&] { x_ += 1; });
  EXPECT_TRUE(holds(x_, {1, 2}));
  for (int i = 0; i < 3; ++i) {
    graph.replay();
  }
  EXPECT_TRUE(holds(x_, {4, 5}));
}

TEST_P(Capture, IsOpenOnlyInsideItsBody) {
  EXPECT_FALSE(is_capturing());
  const Graph graph = capture(device(), [] { EXPECT_TRUE(is_capturing()); });
  EXPECT_FALSE(is_capturing());
  EXPECT_EQ(graph.kernel_count(), 0U);
  graph.replay();
}

TEST_P(Capture, KnowsShapesAndTypesAtOnce) {
  capture(device(), [&] {
    const Tensor mask = x_.unsqueeze(1) < x_;
    EXPECT_EQ(mask.shape(), (Shape{2, 2}));
    EXPECT_EQ(mask.dtype(), DType::boolean);
    EXPECT_EQ(mask.device(), device());
  });
}

TEST_P(Capture, InputsAreReadAtEachReplay) {
  const Graph graph = capture(device(), [&] { y_ = x_ * 2; });
  graph.replay();
  EXPECT_TRUE(holds(y_, {2, 4}));
  x_.copy_from(floats({3, 4}));
  EXPECT_TRUE(holds(y_, {2, 4}));
  graph.replay();
  EXPECT_TRUE(holds(y_, {6, 8}));
}

TEST_P(Capture, WeightsThatAreNotFrozenAreReadAtEachReplay) {
  const Tensor x = input({16, 64});
  const Tensor weight = input({48, 64});
  const Graph graph = capture(device(), [&] { y_ = linear(x, tanh(weight)) + linear(x, weight); });
  graph.replay();
  weight.copy_from(input({48, 64}));
  graph.replay();
  EXPECT_TRUE(is_close(y_, linear(x, tanh(weight)) + linear(x, weight), 1e-5));
}

TEST_P(Capture, InputsAreRetained) {
  Tensor weight = floats({10, 20});
  const Graph graph = capture(device(), [&] { y_ = x_ + weight; });
  weight = Tensor();
  const std::vector<Tensor> others = {floats({-1, -1}), floats({-2, -2}), floats({-3, -3})};
  graph.replay();
  EXPECT_TRUE(holds(y_, {11, 22}));
}

TEST_P(Capture, InputsAreNotCopied) {
  const Tensor large = input({1 << 16});
  const std::uint64_t before = device().memory().in_use;
  const Graph graph = capture(device(), [&] { y_ = large.amax(); });
  graph.replay();
  EXPECT_LT(device().memory().in_use - before, large.nbytes() / 4);
}

TEST_P(Capture, AViewKeepsItsStorageAnOutput) {
  const Graph graph = capture(device(), [&] { y_ = (x_ * 3)[1]; });
  graph.replay();
  EXPECT_TRUE(holds(y_, {6}));
}

TEST_P(Capture, AnIntermediateThatIsHeldIsAnOutput) {
  Tensor middle;
  const Graph graph = capture(device(), [&] {
    middle = x_ + 1;
    y_ = middle * 2;
  });
  graph.replay();
  EXPECT_TRUE(holds(middle, {2, 3}));
  EXPECT_TRUE(holds(y_, {4, 6}));
}

TEST_P(Capture, OutputsOutliveTheirGraph) {
  capture(device(), [&] { y_ = cumsum(x_ * 2, 0) + 1; }).replay();
  const Tensor other = full({2}, -1.0, device());
  EXPECT_TRUE(holds(y_, {3, 7}));
}

TEST_P(Capture, AnOutputMayBeDroppedAfterTheCapture) {
  Tensor middle;
  const Graph graph = capture(device(), [&] {
    middle = cumsum(x_, 0);
    y_ = middle * 2;
  });
  middle = Tensor();
  graph.replay();
  EXPECT_TRUE(holds(y_, {2, 6}));
}

TEST_P(Capture, EqualResultsAndCopiesHaveStorageOfTheirOwn) {
  Tensor twin;
  Tensor copy;
  const Graph graph = capture(device(), [&] {
    y_ = x_ * 2;
    twin = x_ * 2;
    copy = x_.clone();
  });
  graph.replay();
  twin.fill(0);
  copy.fill(0);
  EXPECT_TRUE(holds(y_, {2, 4}));
  EXPECT_TRUE(holds(x_, {1, 2}));
}

TEST_P(Capture, AConstantOutputIsWrittenAtEachReplay) {
  const Graph graph = capture(device(), [&] { y_ = arange(3, device()) * 2; });
  graph.replay();
  y_.fill(9);
  graph.replay();
  EXPECT_TRUE(holds(y_, {0, 2, 4}));
}

TEST_P(Capture, ALiteralStartsAfreshAtEachReplay) {
  const Graph graph = capture(device(), [&] {
    y_ = floats({10, 20});
    y_ += x_;
  });
  graph.replay();
  graph.replay();
  EXPECT_TRUE(holds(y_, {11, 22}));
}

TEST_P(Capture, ALiteralKeepsTheValuesThatItWasGiven) {
  std::vector<float> values = {10, 20};
  const Graph graph = capture(device(), [&] { y_ = x_ + floats(values); });
  values.assign(2, 0);
  graph.replay();
  EXPECT_TRUE(holds(y_, {11, 22}));
}

TEST_P(Capture, WritesAreOrderedByStorageNotByHandle) {
  const Tensor alias = x_.view({2, 1});
  Tensor before;
  const Graph graph = capture(device(), [&] {
    const Tensor doubled = x_ * 2;
    alias[0].fill(5);
    before = doubled + 1;
    y_ = x_ * 2 + 1;
  });
  graph.replay();
  EXPECT_TRUE(holds(before, {3, 5}));
  EXPECT_TRUE(holds(y_, {11, 5}));
}

TEST_P(Capture, AWriteThatNothingReadsIsKept) {
  const Graph graph = capture(device(), [&] { x_[1].fill(7); });
  graph.replay();
  EXPECT_TRUE(holds(x_, {1, 7}));
}

TEST_P(Capture, AWriteIsKeptThoughOnlyAnotherGraphHoldsItsTarget) {
  const Graph reader = capture(device(), [&] { y_ = x_ * 2; });
  const Graph writer = capture(device(), [&] {
    x_ += 1;
    x_ = Tensor();
  });
  writer.replay();
  reader.replay();
  EXPECT_TRUE(holds(y_, {4, 6}));
}

TEST_P(Capture, OneGraphMayReadTheOutputOfAnother) {
  Tensor middle;
  const Graph first = capture(device(), [&] { middle = x_ + 1; });
  const Graph second = capture(device(), [&] { y_ = middle * 2; });
  first.replay();
  second.replay();
  EXPECT_TRUE(holds(y_, {4, 6}));
}

TEST_P(Capture, ReplaysDrawWhatEagerCallsWould) {
  const auto draw = [] { return rand({5}, device()) + randn({5}, device()); };
  manual_seed(11);
  const Tensor eager[] = {draw(), draw(), draw(), draw()};
  EXPECT_FALSE(is_close(eager[0], eager[1], 1e-3));

  manual_seed(11);
  const Graph graph = capture(device(), [&] { y_ = draw(); });
  EXPECT_TRUE(is_close(draw(), eager[0]));
  for (const Tensor& wanted : {eager[1], eager[2], eager[3]}) {
    graph.replay();
    EXPECT_TRUE(is_close(y_, wanted, 1e-6));
  }

  manual_seed(11);
  graph.replay();
  EXPECT_TRUE(is_close(y_, eager[0], 1e-6));
}

TEST_P(Capture, AReplayInsideACaptureIsAddedToIt) {
  Graph step = capture(device(), [&] { x_ *= 2; });
  const Graph graph = capture(device(), [&] {
    step.replay();
    x_ += 1;
    step.replay();
  });
  step = Graph();
  EXPECT_TRUE(holds(x_, {1, 2}));
  graph.replay();
  EXPECT_TRUE(holds(x_, {6, 10}));
}

TEST_P(Capture, TheOuterReplayFillsTheInnerOutputs) {
  Tensor middle;
  const Graph inner = capture(device(), [&] { middle = x_ + 1; });
  const Graph outer = capture(device(), [&] {
    inner.replay();
    y_ = middle * 2;
  });
  EXPECT_TRUE(fails([&] { middle.to_vector<float>(); }, ErrorCode::capture));
  outer.replay();
  EXPECT_TRUE(holds(middle, {2, 3}));
  EXPECT_TRUE(holds(y_, {4, 6}));
}

TEST_P(Capture, CopiesToAndFromTheHostAreReplayed) {
  const Tensor request = empty_pinned({2}, DType::float32, device());
  const Tensor response = empty_pinned({2}, DType::float32, device());
  const Graph graph = capture(device(), [&] {
    x_.copy_from(request, /*non_blocking=*/true);
    response.copy_from(x_ * 2, /*non_blocking=*/true);
  });
  for (const float value : {3.0F, 4.0F}) {
    request.fill(value);
    graph.replay();
    EXPECT_TRUE(holds(response, {2 * value, 2 * value}));
  }
}

TEST_P(Capture, EmptyTensorsPassThrough) {
  const Tensor nothing = empty({0, 3}, device());
  Tensor total;
  const Graph graph = capture(device(), [&] {
    y_ = nothing * 2;
    total = y_.sum(0);
  });
  graph.replay();
  EXPECT_TRUE(holds(y_, {}));
  EXPECT_TRUE(holds(total, {0, 0, 0}));
}

TEST_P(Capture, ProfilingReplaysOnceAndNamesEachKernel) {
  const Tensor matrix = floats({1, 0, 0, 2}).view({2, 2});
  const Graph graph =
      capture(device(), [&] { x_.copy_from(sort(matmul(matrix, x_), 0, true).values); });
  std::string names;
  for (const KernelTime& time : graph.profile()) {
    EXPECT_GE(time.seconds, 0);
    names += time.name + ' ';
  }
  EXPECT_TRUE(holds(x_, {4, 1}));
  for (const char* op : {"matmul", "sort"}) {
    EXPECT_TRUE(mentions(names, {op}));
    EXPECT_TRUE(mentions(graph.plan(), {op}));
    EXPECT_TRUE(mentions(graph.plan(PlanFormat::graphviz), {"digraph", op}));
  }
}

TEST_P(Capture, AnInnerGraphsEmptyOutputCanBeReadAfterTheOuterReplay) {
  const Tensor none = zeros({0}, device());
  Tensor y;
  const Graph inner = capture(device(), [&] { y = none.clone(); });
  capture(device(), [&] { inner.replay(); }).replay();
  EXPECT_TRUE(y.to_vector<float>().empty());
}

}  // namespace
}  // namespace tenon::test
