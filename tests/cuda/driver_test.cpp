// What the CUDA plugin tells a user whose driver is unusable. None of it needs a GPU.
#include <tenon/c/kernel.h>
#include <tenon/tenon.hpp>

#include <algorithm>
#include <cstdlib>

#include "tests/cuda/plugin.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/system.hpp"

namespace tenon::test {
namespace {

class BadDriver : public testing::Test {
 protected:
  void SetUp() override { driver() = {}; }

  static FakeDriver& driver() { return load_fake_driver(); }

  static std::string refusal_after(int init_result) {
    driver().init_result = init_result;
    return refusal();
  }
};

TEST_F(BadDriver, IsLeftAloneUntilThePluginStarts) {
  enter_plugin();
  EXPECT_EQ(driver().version_queries, 0);
  refusal();
  EXPECT_GT(driver().version_queries, 0);
}

TEST_F(BadDriver, TooOldGivesBothVersions) {
  driver().version = 11040;
  EXPECT_TRUE(mentions(refusal(), {"too old", "supports CUDA 11.4", "built with CUDA 1"}));
}

#ifdef TENON_CUDA_EXTENSION
TEST_F(BadDriver, TooOldForAnExtensionGivesBothVersions) {
  driver().version = 11040;
  auto* const entry =
      symbol_in<tenon_extension_entry_function>(TENON_CUDA_EXTENSION, "tenon_extension_entry");
  tenon_kernel kernel{};
  tenon_message error{};
  EXPECT_EQ(entry("example.Snake", &kernel, &error), TENON_ERROR_UNAVAILABLE);
  EXPECT_TRUE(mentions(error.text, {"built with CUDA 1", "supports only CUDA 11.4"}));
}
#endif

TEST_F(BadDriver, LinkStubGivesItsPath) {
  driver().version_result = 34;
  EXPECT_TRUE(mentions(refusal(), {"fake_driver", kDriverName, "link stub"}));
}

TEST_F(BadDriver, MissingFunctionIsNamed) {
  driver().missing_function = "cuLaunchKernelEx";
  EXPECT_TRUE(mentions(refusal(), {"fake_driver", kDriverName, "lacks cuLaunchKernelEx"}));
}

TEST_F(BadDriver, NoGpuGivesTheVisibleDevices) {
  constexpr int kNoDevice = 100;
  set_variable("CUDA_VISIBLE_DEVICES", "7");
  EXPECT_TRUE(mentions(refusal_after(kNoDevice), {"no GPU is visible", "DEVICES is \"7\""}));
  set_variable("CUDA_VISIBLE_DEVICES", "");
  EXPECT_TRUE(mentions(refusal_after(kNoDevice), {"is not set", "nvidia-smi"}));
#ifndef _WIN32  // There an empty value removes a variable.
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  EXPECT_TRUE(mentions(refusal_after(kNoDevice), {"no GPU is visible", "is empty"}));
#endif
}

TEST_F(BadDriver, EachFaultOfTheMachineGetsAdvice) {
  const std::pair<int, const char*> cases[] = {{3, kIsWindows ? "nvidia-smi" : "forked"},
                                               {46, "exclusive use"},
                                               {304, kIsWindows ? "Device Manager" : "/dev/nvidia"},
                                               {802, kIsWindows ? "restart" : "fabricmanager"},
                                               {803, "differ in version"},
                                               {804, "forward-compatibility"},
                                               {999, kIsWindows ? "Device Manager" : "nvidia_uvm"},
                                               {35, "too old"},
                                               {36, "too old"},
                                               {101, "no such GPU"},
                                               {209, "CMAKE_CUDA_ARCHITECTURES"},
                                               {221, "ptxjitcompiler"},
                                               {222, "update the driver"},
                                               {223, "CUDA_DISABLE_PTX_JIT"}};
  for (const auto& [result, advice] : cases) {
    EXPECT_TRUE(mentions(refusal_after(result), {advice, "error " + std::to_string(result)}));
  }
}

TEST_F(BadDriver, ReachesTheReportAndTheErrorOfAskingForCuda) {
  constexpr int kNotReady = 802;
  driver().init_result = kNotReady;
  EXPECT_TRUE(fails([] { Device("cuda"); }, ErrorCode::unavailable, {"services are not ready"}));
  EXPECT_TRUE(Device::best().is_cpu());
  const std::vector<PluginAttempt> report = plugin_report();
  const auto attempt = std::ranges::find(report, "cuda", &PluginAttempt::backend);
  ASSERT_NE(attempt, report.end());
  EXPECT_EQ(attempt->state, PluginState::rejected);
  EXPECT_TRUE(mentions(attempt->message, {"services are not ready"}));
}

TEST_F(BadDriver, AnyOtherFaultGetsTheDriversWords) {
  driver().init_result = 1;
  EXPECT_TRUE(mentions(refusal(TENON_ERROR_DEVICE), {"the driver's own words", "error 1"}));
}

}  // namespace
}  // namespace tenon::test
