#include "tests/host/process.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>

namespace tenon::test {
namespace {

constexpr int kMaxProcessors = 8192;  // As in Linux.
using ProcessorMask = std::array<cpu_set_t, kMaxProcessors / CPU_SETSIZE>;

constexpr std::chrono::seconds kPatience{60};

[[noreturn]] void run_and_exit(const std::function<void()>& body) {
  const testing::TestResult& result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  const int inherited = result.total_part_count();
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  for (int i = inherited; i < result.total_part_count(); ++i) {
    std::cerr << result.GetTestPartResult(i);
  }
  std::exit(result.total_part_count() > inherited ? EXIT_FAILURE : EXIT_SUCCESS);
}

}  // namespace

void in_new_process(const std::function<void()>& body, const char* output) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    run_and_exit(body);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(EXIT_SUCCESS), output);
}

bool passes_after_fork(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(kPatience.count());
    run_and_exit(body);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

std::vector<pid_t> thread_ids() {
  std::vector<pid_t> ids;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task")) {
    ids.push_back(std::stoi(entry.path().filename()));
  }
  return ids;
}

int pool_thread_count() {
  int count = 0;
  for (const pid_t thread : thread_ids()) {
    std::string name;
    std::ifstream("/proc/self/task/" + std::to_string(thread) + "/comm") >> name;
    if (name == "tenon-cpu") ++count;
  }
  return count;
}

bool pool_thread_count_becomes(int count) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (pool_thread_count() != count) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

std::vector<int> affinity_of(pid_t thread) {
  ProcessorMask mask{};
  EXPECT_EQ(sched_getaffinity(thread, sizeof mask, mask.data()), 0);
  std::vector<int> processors;
  for (int processor = 0; processor < kMaxProcessors; ++processor) {
    if (CPU_ISSET_S(processor, sizeof mask, mask.data())) processors.push_back(processor);
  }
  return processors;
}

void pin_this_thread() {
  ProcessorMask only_this{};
  CPU_SET_S(sched_getcpu(), sizeof only_this, only_this.data());
  ASSERT_EQ(sched_setaffinity(0, sizeof only_this, only_this.data()), 0);
}

}  // namespace tenon::test
