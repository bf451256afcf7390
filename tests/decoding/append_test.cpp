// Appends write their slice at a position that the device holds, and nothing else.
#include <cstdint>
#include <limits>

#include "tests/internal/internal.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

class Append : public DeviceTest {
 protected:
  static Tensor position(std::int64_t value) { return full({}, value, {DType::int64, device()}); }

  Tensor values(const Shape& shape, DType dtype) { return (input(shape) * 100).to(dtype); }

  // Checks an eager append, and a graph that is replayed at another start.
  static void expect_appends(const Tensor& target, int axis, const Tensor& x) {
    const std::int64_t last = target.size(axis) - x.size(axis);
    Tensor wanted = target.cpu().clone();
    const auto expect_written_at = [&](std::int64_t start) {
      wanted.narrow(axis, start, x.size(axis)).copy_from(x.cpu());
      EXPECT_TRUE(is_close(target, wanted)) << "at " << start;
    };
    const Tensor start = position(last / 2);
    internal::append_at(target, axis, start, x);
    expect_written_at(last / 2);

    const Graph graph = capture(device(), [&] { internal::append_at(target, axis, start, x); });
    for (const std::int64_t at : {last, std::int64_t{0}, std::min<std::int64_t>(last, 1)}) {
      start.fill(at);
      graph.replay();
      expect_written_at(at);
    }
  }
};
TENON_TEST_ON_DEVICES(Append);

TEST_P(Append, KeepsTheRestAlongAnyAxis) {
  for (const DType dtype : {DType::int8, DType::float16, DType::float32, DType::int64}) {
    for (const int axis : {0, 1, 2}) {
      for (const std::int64_t count : {1, 8, 16}) {
        SCOPED_TRACE(testing::Message() << dtype << ", axis " << axis << ", count " << count);
        Shape shape{16, 16, 16};
        const Tensor target = values(shape, dtype);
        shape[axis] = count;
        expect_appends(target, axis, values(shape, dtype));
      }
    }
  }
}

TEST_P(Append, TakesStridedOperands) {
  const Tensor cache = values({2, 3, 40, 24}, DType::float16);
  expect_appends(cache, 2, values({2, 5, 3, 24}, DType::float16).transpose(1, 2));
  expect_appends(cache, 2, values({1, 1, 2, 24}, DType::float16).expand({2, 3, 2, 24}));
  expect_appends(cache.narrow(3, 1, 16), 2, values({2, 3, 1, 16}, DType::float16));
  expect_appends(cache.transpose(2, 3), 3, values({2, 3, 24, 7}, DType::float16));
}

TEST_P(Append, TakesALongPrompt) {
  expect_appends(values({1, 4, 700, 64}, DType::float16), 2,
                 values({1, 4, 600, 64}, DType::float16));
}

TEST_P(Append, AStartThatDoesNotFitWritesNothing) {
  using Limits = std::numeric_limits<std::int64_t>;
  const Tensor whole = input({2, 30, 8});
  const Tensor before = whole.cpu().clone();
  const Tensor cache = whole.narrow(1, 10, 10);
  const Tensor x = input({2, 3, 8});
  const Tensor start = position(0);
  const auto append = [&] { internal::append_at(cache, 1, start, x); };
  const Graph graph = capture(device(), append);
  const auto is_refused = [](const std::function<void()>& call) {
    const auto call_and_wait = [&] {
      call();
      device().synchronize();
    };
    return fails(call_and_wait, ErrorCode::out_of_range, {"out of range", "size 10"});
  };
  for (const std::int64_t at : Shape{8, 10, -1, -10, Limits::max(), Limits::min()}) {
    start.fill(at);
    EXPECT_TRUE(is_refused(append)) << at;
    EXPECT_TRUE(is_refused([&] { graph.replay(); })) << at;
    EXPECT_TRUE(is_close(whole, before)) << at;
  }
}

TEST_P(Append, RefusesOperandsThatDoNotMatch) {
  const Tensor cache = input({2, 10});
  const auto is_refused = [&](const Tensor& start, const Tensor& x, const char* phrase) {
    return fails([&] { internal::append_at(cache, 1, start, x); }, ErrorCode::invalid_argument,
                 {"append", phrase});
  };
  EXPECT_TRUE(is_refused(position(0), input({2, 11}), "[2, 11]"));
  EXPECT_TRUE(is_refused(position(0), input({1, 2}), "[1, 2]"));
  EXPECT_TRUE(is_refused(position(0), input({2, 2}, DType::float64), "types"));
  EXPECT_TRUE(is_refused(position(0).to(DType::int32), input({2, 2}), "int64 scalar"));
}

}  // namespace
}  // namespace tenon::test
