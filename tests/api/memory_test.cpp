// Memory that the caller lends, pinned memory, and a device's accounts and limits.
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

constexpr std::int64_t kMebibyte = 1 << 20;

class Memory : public DeviceTest {
 protected:
  void TearDown() override { device().set_memory_limit(0); }

  static Tensor bytes(std::int64_t count) { return empty({count}, {DType::uint8, device()}); }
};
TENON_TEST_ON_DEVICES(Memory);

TEST_P(Memory, BorrowedMemoryIsNotCopied) {
  const Tensor owner = floats({0, 1, 2, 3, 4, 5});
  const Tensor borrowed = from_blob(owner.data<float>() + 1, {2, 2}, device(), {1, 3});
  EXPECT_TRUE(holds(borrowed, {1, 4, 2, 5}));
  borrowed *= 10;
  EXPECT_TRUE(holds(owner, {0, 10, 20, 3, 40, 50}));
}

TEST_P(Memory, BorrowedMemoryIsReleasedOnceAfterItsLastUser) {
  const Tensor owner = floats({1, 2});
  int releases = 0;
  Tensor view = from_blob(owner.data(), {2}, DType::float32, device(), {}, [&] { ++releases; })[1];
  Graph graph = capture(device(), [&] { view += 1; });
  view = Tensor();
  graph.replay();
  EXPECT_EQ(releases, 0);
  graph = Graph();
  EXPECT_EQ(releases, 1);
  EXPECT_TRUE(holds(owner, {1, 3}));
}

TEST_P(Memory, TwoLoansOfOneBufferAreKnownToOverlap) {
  const Tensor owner = arange(1000, device());
  auto* const data = owner.data<std::int64_t>();
  from_blob(data + 1, {999}, device()).copy_from(from_blob(data, {999}, device()));
  EXPECT_TRUE(is_close(owner.slice(0, 1), arange(999)));
}

TEST_P(Memory, AGraphRefusesToWriteWhereTwoLoansOverlap) {
  const Tensor owner = floats({1, 2});
  const Tensor loan = from_blob(owner.data<float>(), {2}, device());
  Tensor sum;
  capture(device(), [&] { sum = owner + loan; }).replay();
  EXPECT_TRUE(holds(sum, {2, 4}));
  EXPECT_TRUE(fails([&] { capture(device(), [&] { loan.copy_from(cumsum(owner, 0)); }); },
                    ErrorCode::capture, {"borrowed", "overlap"}));
}

TEST_P(Memory, ABadLoanIsRefusedAndNotReleased) {
  const Tensor owner = floats({1, 2, 3, 4});
  auto* const data = static_cast<char*>(owner.data());
  const auto is_refused = [](void* address, const Shape& strides, const std::string& phrase) {
    const auto release = [] { ADD_FAILURE() << "released"; };
    return fails([&] { from_blob(address, {2}, DType::float32, device(), strides, release); },
                 ErrorCode::invalid_argument, {"from_blob", phrase});
  };
  EXPECT_TRUE(is_refused(nullptr, {}, "null"));
  EXPECT_TRUE(is_refused(data + 1, {}, "align"));
  EXPECT_TRUE(is_refused(data, {-1}, "[-1]"));
  EXPECT_TRUE(is_refused(data, {1, 1}, "[1, 1]"));
  EXPECT_TRUE(is_refused(data, {INT64_MAX}, "strides"));
}

TEST_P(Memory, ABlockingCopyIsOverWhenItReturns) {
  std::vector<float> buffer = {1, 2};
  const Tensor on_host = from_blob(buffer.data(), {2});
  const Tensor x = empty({2}, device());
  x.copy_from(on_host, /*non_blocking=*/true);  // It blocks all the same, as nothing is pinned.
  buffer.assign(2, 0);
  on_host.copy_from(x * 2, /*non_blocking=*/true);
  EXPECT_EQ(buffer, (std::vector<float>{2, 4}));
}

TEST_P(Memory, TheHostWaitsForACopyThatUsesPinnedMemory) {
  const Tensor pinned = empty_pinned({2}, DType::float32, device());
  EXPECT_TRUE(pinned.device().is_cpu());
  EXPECT_TRUE(pinned[0].is_pinned());

  const Tensor x = empty({2}, device());
  x.copy_from(pinned.fill(3), /*non_blocking=*/true);
  pinned.fill(0);
  pinned.copy_from(x * 2, /*non_blocking=*/true);
  EXPECT_EQ(pinned.data<float>()[1], 6);
}

TEST_P(Memory, PinnedMemoryMayBeDroppedWithACopyInFlight) {
  const Tensor x = empty({2}, device());
  x.copy_from(empty_pinned({2}, DType::float32, device()).fill(3), /*non_blocking=*/true);
  const Tensor next = empty_pinned({2}, DType::float32, device()).fill(-1);
  EXPECT_TRUE(holds(x, {3, 3}));
}

TEST_P(Memory, IsAccountedFor) {
  const std::uint64_t baseline = device().memory().in_use;
  {
    const Tensor view = bytes(8 * kMebibyte)[0];
    const MemoryUsage usage = device().memory();
    EXPECT_EQ(usage.in_use, baseline + 8 * kMebibyte);
    EXPECT_GE(usage.reserved, usage.in_use);
    EXPECT_GE(usage.total, usage.reserved);
  }
  EXPECT_EQ(device().memory().in_use, baseline);
  EXPECT_GE(device().memory().peak, baseline + 8 * kMebibyte);
}

TEST_P(Memory, TrimmingReturnsWhatALargeBatchLeft) {
  device().trim();
  const std::uint64_t baseline = device().memory().reserved;
  {
    const Tensor batch = bytes(128 * kMebibyte);
    ASSERT_GT(device().memory().reserved, baseline);
  }
  device().trim();
  EXPECT_LE(device().memory().reserved, baseline);
}

TEST_P(Memory, RunningOutGivesTheSizes) {
  EXPECT_TRUE(fails([] { bytes(std::int64_t{1} << 50); }, ErrorCode::out_of_memory,
                    {device().name(), "out of memory", "cannot allocate", "in use"}));
  if (!device().is_cpu()) {
    // Not more than the device has, so that it is the backend that refuses.
    const Tensor some = bytes(kMebibyte);
    const auto all = static_cast<std::int64_t>(device().memory().total);
    EXPECT_TRUE(fails([&] { bytes(all); }, ErrorCode::out_of_memory, {"cannot allocate"}));
  }
  EXPECT_TRUE(holds(floats({1, 2}) * 2, {2, 4}));
}

TEST_P(Memory, ALimitHoldsForTensorsAndGraphs) {
  const Tensor x = floats({1});
  const auto large_work = [&] { x.copy_from(cumsum(x.expand({2 * kMebibyte}), 0).amax()); };
  const std::uint64_t baseline = device().memory().in_use;
  device().set_memory_limit(4 * kMebibyte);
  EXPECT_TRUE(fails(large_work, ErrorCode::out_of_memory, {"8", "limit is 4"}));
  EXPECT_TRUE(fails([&] { capture(device(), large_work).replay(); }, ErrorCode::out_of_memory));
  EXPECT_EQ(device().memory().in_use, baseline);
  EXPECT_TRUE(holds(x + 1, {2}));

  device().set_memory_limit(0);
  large_work();
  EXPECT_TRUE(holds(x, {2 * kMebibyte}));
}

TEST_P(Memory, ATensorMayHaveMoreThanTwoToThe31Elements) {
  constexpr std::int64_t kCount = 2049 * kMebibyte;
  if (device().memory().total < 3 * kCount) GTEST_SKIP() << "the device is too small";
  const Tensor x = bytes(kCount).fill(1);
  x[-2].fill(7);
  EXPECT_TRUE(holds(x.slice(0, -3), {1, 7, 1}));
  EXPECT_TRUE(holds(x.view({-1, kMebibyte}).select(1, -2).sum(), {2048 + 7}));
  EXPECT_TRUE(holds(index_select(x, 0, tensor({kCount - 2}, device())), {7}));
  x += 1;
  EXPECT_TRUE(holds(x.slice(0, -3), {2, 8, 2}));
  const Tensor copy = x.clone();
  EXPECT_TRUE(holds(copy.slice(0, -3), {2, 8, 2}));
}

TEST_P(Memory, ACapturedSumMayHaveMoreThanTwoToThe31Terms) {
  constexpr std::int64_t kCount = 2049 * kMebibyte;
  const Tensor terms = ones({1}, device()).expand({kCount});
  Tensor total;
  capture(device(), [&] { total = terms.sum(); }).replay();
  EXPECT_TRUE(holds(total, {kCount}));
}

}  // namespace
}  // namespace tenon::test
