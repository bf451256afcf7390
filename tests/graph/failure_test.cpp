// What a capture forbids, and that a failed one leaves nothing behind.
#include <stdexcept>

#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

class CaptureFailure : public DeviceTest {
 protected:
  // Whatever went wrong, the write before it is forgotten, and eager work and captures still run.
  testing::AssertionResult is_refused(const std::function<void()>& call, ErrorCode code,
                                      const std::vector<std::string>& phrases) {
    const auto body = [&] {
      x_ += 1;
      call();
    };
    testing::AssertionResult result = fails([&] { capture(device(), body); }, code, phrases);
    expect_recovery();
    return result;
  }

  testing::AssertionResult is_forbidden(const std::string& name,
                                        const std::function<void()>& call) {
    return is_refused(call, ErrorCode::capture, {name, "capture"});
  }

  void expect_recovery() {
    EXPECT_FALSE(is_capturing());
    EXPECT_TRUE(holds(x_ * 2, {2, 4}));
    Tensor y;
    capture(device(), [&] { y = x_ * 3; }).replay();
    EXPECT_TRUE(holds(y, {3, 6}));
  }

  const Tensor x_ = floats({1, 2});
};
TENON_TEST_ON_DEVICES(CaptureFailure);

TEST_P(CaptureFailure, ReadingOnTheHostNamesTheCall) {
  EXPECT_TRUE(is_forbidden("item", [&] { x_.sum().item<float>(); }));
  EXPECT_TRUE(is_forbidden("item", [&] { x_[0].item<float>(); }));
  EXPECT_TRUE(is_forbidden("read", [&] { x_.to_vector<float>(); }));
  EXPECT_TRUE(is_forbidden("print", [&] { to_string(x_); }));
  EXPECT_TRUE(is_forbidden("data", [&] { (x_ * 2).data(); }));
}

TEST_P(CaptureFailure, WaitingOnTheHostNamesTheCall) {
  const Event event = Stream::current(device()).record();
  EXPECT_TRUE(is_forbidden("synchronize", [] { device().synchronize(); }));
  EXPECT_TRUE(is_forbidden("synchronize", [] { Stream::current(device()).synchronize(); }));
  EXPECT_TRUE(is_forbidden("synchronize", [&] { event.synchronize(); }));
}

TEST_P(CaptureFailure, CallsThatChangeStateAtOnceAreForbidden) {
  const Graph graph = capture(device(), [&] { x_ += 1; });
  EXPECT_TRUE(is_forbidden("manual_seed", [] { manual_seed(1); }));
  EXPECT_TRUE(is_forbidden("profile", [&] { graph.profile(); }));
}

TEST_P(CaptureFailure, CapturesDoNotNest) {
  EXPECT_TRUE(is_forbidden("capture", [] { capture(device(), [] {}); }));
}

TEST_P(CaptureFailure, WrongArgumentsFailAtTheCall) {
  const Tensor longer = floats({1, 2, 3});
  EXPECT_TRUE(is_refused([&] { x_ + longer; }, ErrorCode::invalid_argument, {"[2]", "[3]"}));
}

TEST_P(CaptureFailure, FrozenTensorsCannotBeWritten) {
  const Tensor weight = floats({1, 2}).freeze();
  EXPECT_TRUE(is_refused([&] { weight += 1; }, ErrorCode::invalid_argument, {"frozen"}));
}

TEST_P(CaptureFailure, WorkOnAnotherDeviceIsRefused) {
  if (device().is_cpu()) GTEST_SKIP() << "needs a second device";
  const Tensor on_host = ones({2});
  EXPECT_TRUE(is_refused([&] { on_host += 1; }, ErrorCode::capture, {"cpu", device().name()}));
  EXPECT_TRUE(holds(on_host, {1, 1}));
}

TEST_P(CaptureFailure, TheCallersExceptionPassesThrough) {
  const auto body = [&] {
    x_ += 1;
    throw std::logic_error("the caller's own");
  };
  EXPECT_THROW(capture(device(), body), std::logic_error);
  expect_recovery();
}

TEST_P(CaptureFailure, ACaptureGoesOnAfterAnErrorThatItsBodyCatches) {
  Tensor y;
  const Graph graph = capture(device(), [&] {
    y = x_ + 1;
    EXPECT_TRUE(fails([&] { y.to_vector<float>(); }, ErrorCode::capture));
    EXPECT_TRUE(fails([&] { y += ones({3}, device()); }, ErrorCode::invalid_argument));
    y *= 2;
  });
  graph.replay();
  EXPECT_TRUE(holds(y, {4, 6}));
}

TEST_P(CaptureFailure, AnOutputHasNoValuesBeforeAReplay) {
  Tensor y;
  const Graph graph = capture(device(), [&] { y = x_ * 2; });
  EXPECT_TRUE(fails([&] { y.to_vector<float>(); }, ErrorCode::capture, {"replay"}));
  EXPECT_TRUE(fails([&] { y[0].item<float>(); }, ErrorCode::capture, {"item", "replay"}));
  EXPECT_TRUE(fails([&] { y + 1; }, ErrorCode::capture, {"add", "replay"}));
  EXPECT_TRUE(fails([&] { y += 1; }, ErrorCode::capture, {"replay"}));

  const Graph reader = capture(device(), [&] { x_ += y; });
  EXPECT_TRUE(fails([&] { reader.replay(); }, ErrorCode::capture, {"replay"}));
  expect_recovery();
}

TEST_P(CaptureFailure, ATensorFromAFailedCaptureHasNoValues) {
  Tensor y;
  EXPECT_TRUE(is_forbidden("item", [&] {
    y = x_.sum();
    y.item<float>();
  }));
  EXPECT_TRUE(fails([&] { y.item<float>(); }, ErrorCode::capture, {"capture that failed"}));
  EXPECT_TRUE(fails([&] { x_ += y; }, ErrorCode::capture, {"capture that failed"}));
  EXPECT_TRUE(is_refused([&] { x_ += y; }, ErrorCode::capture, {"capture that failed"}));
}

TEST_P(CaptureFailure, AGraphCannotWriteToWhatWasFrozenLater) {
  const Graph graph = capture(device(), [&] { x_ += 1; });
  x_.freeze();
  EXPECT_TRUE(fails([&] { graph.replay(); }, ErrorCode::invalid_argument, {"frozen"}));
  EXPECT_TRUE(holds(x_, {1, 2}));
}

TEST_P(CaptureFailure, AnIndexOutOfRangeSpoilsOnlyItsReplay) {
  const Tensor index = tensor({5}, device());
  Tensor y;
  const Graph graph = capture(device(), [&] { y = index_select(x_, 0, index); });
  const auto run = [&] {
    graph.replay();
    device().synchronize();
  };
  EXPECT_TRUE(fails(run, ErrorCode::out_of_range, {"index"}));
  index.fill(1);
  run();
  EXPECT_TRUE(holds(y, {2}));
}

TEST_P(CaptureFailure, AScatterNoticesAnIndexThatIsInRangeInItsLowBits) {
  const Tensor index = tensor({std::int64_t{0}, (std::int64_t{1} << 32) + 1}, device());
  Tensor y;
  const Graph graph = capture(device(), [&] { y = index_add(x_, 0, index, x_); });
  const auto run = [&] {
    graph.replay();
    device().synchronize();
  };
  EXPECT_TRUE(fails(run, ErrorCode::out_of_range, {"index", "4294967297"}));
  index.fill(-1);
  run();
  EXPECT_TRUE(holds(y, {1, 5}));
}

TEST_P(CaptureFailure, AThousandRoundsLeaveNoMemoryInUse) {
  const Tensor weight = input({2, 64}).freeze();
  const auto run = [&](bool fail) {
    Tensor y;
    const Graph graph = capture(device(), [&] {
      y = softmax(matmul(x_, weight * 2));
      if (fail) y[0].item<float>();
    });
    graph.replay();
  };
  run(false);
  device().synchronize();
  const std::uint64_t baseline = device().memory().in_use;
  for (int round = 0; round < 1000; ++round) {
    if (round % 10 == 0) {
      ASSERT_THROW(run(true), Error);
    } else {
      run(false);
    }
  }
  device().synchronize();
  EXPECT_EQ(device().memory().in_use, baseline);
}

}  // namespace
}  // namespace tenon::test
