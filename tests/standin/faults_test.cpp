// A backend that fails: the error reaches the caller, nothing leaks, and the next request works.
#include <tenon/extension.hpp>

#include <filesystem>

#include "system/library.hpp"
#include "tests/host/work.hpp"
#include "tests/standin/fixture.hpp"
#include "tests/support/compare.hpp"

namespace tenon::test {
namespace {

class Faults : public StandinTest {
 protected:
  // Fails each of the request's calls to the backend in turn. The request checks its own result,
  // since a failure while memory is being freed has no caller to go to.
  void fail_each_call(const std::function<void()>& request) {
    request();
    device_.synchronize();
    const standin::Holdings holdings = standin::holdings();
    const std::uint64_t in_use = device_.memory().in_use;

    int errors = 0;
    bool was_injected = true;
    for (int call = 0; was_injected; ++call) {
      SCOPED_TRACE("with a fault in call " + std::to_string(call));
      standin::fail_after(call);
      try {
        request();
      } catch (const Error& error) {
        EXPECT_TRUE(mentions(error.what(), {"an injected fault"}));
        ++errors;
      }
      was_injected = !standin::failure_is_pending();
      standin::fail_after(-1);

      ASSERT_FALSE(is_capturing());
      ASSERT_NO_THROW(device_.synchronize());
      ASSERT_NO_THROW(request());
      ASSERT_EQ(standin::holdings(), holdings);
      ASSERT_EQ(device_.memory().in_use, in_use);
    }
    EXPECT_GT(errors, 3);
  }
};

TEST_F(Faults, InEagerWork) {
  fail_each_call([&] {
    const Tensor weight = tensor({1.0F, 1.0F, 1.0F, 1.0F}, {2, 2}, device_);
    EXPECT_TRUE(holds(softmax(linear(x_, weight)) + rand_like(x_) * 0, {0.5, 0.5}));
  });
}

TEST_F(Faults, InTheLifeOfAGraph) {
  fail_each_call([&] {
    const Tensor weight = ones({64, 2}, device_).freeze();
    Tensor y;
    const Graph graph = capture(device_, [&] { y = linear(x_.expand({64, 2}), weight * 2).max(); });
    graph.replay();
    EXPECT_TRUE(holds(y, {6}));
    graph.rebind(x_, x_ * 2);
    graph.replay();
    EXPECT_TRUE(holds(y, {12}));
  });
}

TEST_F(Faults, InTheLoadAndRunOfAModel) {
  const Folder folder;
  const std::string path = write_branching_model(folder);
  fail_each_call([&] {
    EXPECT_TRUE(holds(Model(path, device_).run({ones({1, 2})})[0], {-6, -6}));
  });
}

TEST_F(Faults, InAModelThatKeepsOrReplacesItsPlan) {
  const Message file = summing_model(2);
  ModelOptions options(device_);
  options.max_plans = 1;
  const Model model = Model::from_bytes(file.data(), file.size(), options);
  fail_each_call([&] {
    EXPECT_TRUE(holds(model.run({ones({2, 2})})[0], {2, 2, 2, 2}));
    EXPECT_TRUE(holds(model.run({x_.view({1, 2})})[0], {3, 3}));
    EXPECT_TRUE(holds(model.run({full({1, 2}, 4.0)})[0], {8, 8}));
  });
}

TEST_F(Faults, InCopiesOnAnotherStream) {
  fail_each_call([&] {
    const StreamGuard guard{Stream(device_)};
    const Tensor pinned = empty_pinned({2}, DType::float32, device_);
    pinned.copy_from(full({2}, 3.0, device_), /*non_blocking=*/true);
    EXPECT_TRUE(holds(pinned, {3, 3}));
  });
}

TEST_F(Faults, InAGraphThatCopiesToTheHost) {
  fail_each_call([&] {
    const Tensor pinned = empty_pinned({2}, DType::float32, device_);
    capture(device_, [&] { pinned.copy_from(x_ * 2, /*non_blocking=*/true); }).replay();
    EXPECT_TRUE(holds(pinned, {2, 4}));
  });
}

TEST_F(Faults, WhileFreeingATensorThatAnotherStreamReads) {
  const Stream side(device_);
  fail_each_call([&] {
    Tensor x = x_ * 2;
    const StreamGuard guard(side);
    const Tensor total = x.sum();
    x = Tensor();
    EXPECT_TRUE(holds(x_, {1, 2}));  // Lets the stream that made x go ahead, and free it.
    EXPECT_TRUE(holds(total, {6}));
  });
}

TEST_F(Faults, AFailedRebindingLeavesTheGraphUsable) {
  Tensor y;
  const Graph graph = capture(device_, [&] { y = x_ * 2; });
  const Tensor other = x_ + 10;
  graph.replay();
  const auto rebind_and_replay = [&] {
    graph.rebind(x_, other);
    graph.replay();
  };
  standin::fail_after(0);
  EXPECT_TRUE(fails(rebind_and_replay, ErrorCode::device, {"an injected fault"}));
  rebind_and_replay();
  EXPECT_TRUE(holds(y, {22, 24}));
}

TEST_F(Faults, AFatalErrorIsReportedEachTimeAndSparesTheCpu) {
  Graph graph = capture(device_, [&] { x_ += 1; });
  standin::set_broken(true);
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(fails([&] { x_ * 2; }, ErrorCode::device, {"broken"}));
    EXPECT_TRUE(fails([&] { x_.cpu(); }, ErrorCode::device, {"broken"}));
    EXPECT_TRUE(fails([&] { graph.replay(); }, ErrorCode::device, {"broken"}));
    EXPECT_TRUE(fails([&] { device_.synchronize(); }, ErrorCode::device, {"broken"}));
  }
  graph = Graph();
  EXPECT_TRUE(holds(ones({2}) * 2, {2, 2}));
}

TEST_F(Faults, AnExtensionThatWasCopiedInPartIsRefused) {
  const Folder folder;
  const auto copy = system::to_path(folder.path(system::library_file_name("partial-standin")));
  const std::string whole = system::library_holding(tenon_version());  // The text lies in it.
  std::filesystem::copy_file(system::to_path(whole), copy);
  std::filesystem::resize_file(copy, 5000);
  add_plugin_path(folder.path(""));
  const auto infer = [](KernelCall& call) { call.set_output(0, {}, DType::float32); };
  const Op op = register_op({"test.Partial", infer, [](KernelCall&) {}, "partial"});
  EXPECT_TRUE(fails([&] { op({x_}); }, ErrorCode::unavailable, {"cut off after 5000 bytes"}));
}

TEST_F(Faults, TheBackendsOwnLackOfMemoryGivesTheSizes) {
  const auto take = [&] { return empty({standin::kMemoryBytes}, {DType::uint8, device_}); };
  EXPECT_TRUE(fails(take, ErrorCode::out_of_memory, {"standin:0", "256", "in use"}));
  EXPECT_TRUE(holds(x_ * 2, {2, 4}));
}

}  // namespace
}  // namespace tenon::test
