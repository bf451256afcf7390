// DLLs that embed the static library, in a host that links it too.
#include <gmock/gmock.h>

#include <thread>

#include "system/library.hpp"
#include "tests/host/module.h"
#include "tests/host/process.hpp"
#include "tests/host/work.hpp"
#include "tests/support/system.hpp"

namespace tenon::test {
namespace {

constexpr std::int64_t kWidth = 256;

class Module {
 public:
  explicit Module(const char* path) : library_(system::Library::open(path)) {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module() { library_.close(); }

  const module_table* operator->() const { return library_.find<module_table>("table"); }

  float run(const Message& model) const { return (*this)->run(model.data(), model.size(), kWidth); }

 private:
  system::Library library_;
};

// Joining the pool under the loader's lock would hang, and unloading its code would crash.
TEST(Modules, StayLoadedWithTheirThreadsHoweverOftenTheyAreFreed) {
  in_new_process([] {
    for (int round = 0; round < 100; ++round) {
      const Module module(FIRST_MODULE);
      module->set_num_threads(3);
      std::jthread([&] {
        EXPECT_EQ(module.run("no model"), -1);
        EXPECT_EQ(module.run(summing_model(kWidth)), kWidth) << module->last_error();
      }).join();
    }
    EXPECT_TRUE(pool_thread_count_becomes(2));
  });
}

TEST(Modules, KeepTheirStateApart) {
  const Message model = summing_model(kWidth);
  const Module first(FIRST_MODULE);
  const Module second(SECOND_MODULE);
  set_num_threads(1);
  first->set_num_threads(2);
  second->set_num_threads(3);
  EXPECT_EQ(get_num_threads(), 1);

  EXPECT_EQ(first.run(""), -1);
  EXPECT_THAT(first->last_error(), testing::HasSubstr("empty"));
  EXPECT_STREQ(second->last_error(), "");

  const std::jthread other([&] { EXPECT_EQ(first.run(model), kWidth); });
  EXPECT_EQ(second.run(model), kWidth);
  EXPECT_TRUE(pool_thread_count_becomes(3));
  EXPECT_TRUE(computes());
}

// A module that could not make its own would warn.
TEST(Modules, EachHaveAScratchFile) {
  const ScopedVariable logging("TENON_LOG", "warning");
  in_new_process([] {
    constexpr std::int64_t kLargeWidth = 1024;
    const Message file = summing_model(kLargeWidth);
    const Model held = Model::from_bytes(file.data(), file.size());
    EXPECT_EQ(Module(FIRST_MODULE)->run(file.data(), file.size(), kLargeWidth), kLargeWidth);
  });
}

// The library's state for a thread must outlive the thread_local variables, which MinGW frees first
// on the threads of a program that it shares its runtime with.
TEST(Modules, TheHostsOwnThreadsFreeWhatTheyLeave) {
  const std::uint64_t before = Device::cpu().memory().in_use;
  for (int round = 0; round < 20; ++round) {
    std::jthread([] {
      EXPECT_THROW(ones({3}).view({2}), Error);
      const Tensor x = ones({1024});
      check(tenon_capture_begin(Device::cpu().handle()));
      const Tensor y = x + 1;
    }).join();
  }
  EXPECT_EQ(Device::cpu().memory().in_use, before);
}

}  // namespace
}  // namespace tenon::test
