// The threads that compile kernels, with jobs that need no GPU.
#include "backends/cuda_plugin/runtime/workers.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <latch>
#include <mutex>
#include <thread>

#include "tests/host/process.hpp"

namespace tenon::test {
namespace {

TEST(Workers, LeaveAForkedChildNoHeldLockAndGoOnInTheParent) {
  constexpr int kJobs = 3;
  static std::mutex compilers_lock;
  static std::latch begun(1);
  static std::latch finished(kJobs);
  static std::once_flag once;
  const auto job = [] {
    const std::lock_guard lock(compilers_lock);
    std::call_once(once, [] { begun.count_down(); });
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    finished.count_down();
  };
  for (int i = 0; i < kJobs; ++i)
    ASSERT_TRUE(cuda::run_in_background(job));

  begun.wait();
  EXPECT_TRUE(
      passes_after_fork([] { EXPECT_TRUE(std::unique_lock(compilers_lock, std::try_to_lock)); }));
  finished.wait();
}

}  // namespace
}  // namespace tenon::test
