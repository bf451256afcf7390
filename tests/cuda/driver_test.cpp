// What the CUDA plugin tells a user whose driver is missing or unusable. None of it needs a GPU.
#include <dlfcn.h>
#include <tenon/c/kernel.h>
#include <tenon/plugin.h>
#include <tenon/tenon.hpp>

#include <algorithm>
#include <cstdlib>

#include "tests/cuda/fake_driver.hpp"
#include "tests/support/compare.hpp"

namespace tenon::test {
namespace {

template <class T>
T* symbol_in(const char* library, const char* name) {
  void* const handle = dlopen(library, RTLD_NOW);
  if (handle == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<T*>(dlsym(handle, name));
}

tenon_backend enter_plugin() {
  const tenon_host host{sizeof host, TENON_PLUGIN_ABI_VERSION, nullptr, nullptr};
  tenon_backend backend{};
  backend.size = sizeof backend;
  tenon_message error{};
  auto* const entry =
      symbol_in<tenon_plugin_entry_function>(TENON_CUDA_PLUGIN, "tenon_plugin_entry");
  EXPECT_EQ(entry(&host, &backend, &error), TENON_OK);
  return backend;
}

std::string refusal(tenon_status expected = TENON_ERROR_UNAVAILABLE) {
  const tenon_backend backend = enter_plugin();
  std::int32_t count = 0;
  tenon_message error{};
  EXPECT_EQ(backend.start(backend.instance, &count, &error), expected);
  return error.text;
}

bool has_loaded_driver() {
  return dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) != nullptr;
}

// This comes first, since the stand-in can never be unloaded.
TEST(NoDriver, IsReportedWithWhatToDo) {
  if (has_loaded_driver()) GTEST_SKIP() << "another test has loaded the stand-in";
  enter_plugin();
  EXPECT_FALSE(has_loaded_driver()) << "entering the plugin must touch no driver";
  if (void* const real = dlopen("libcuda.so.1", RTLD_NOW)) {
    dlclose(real);
    GTEST_SKIP() << "this machine has a driver";
  }
  EXPECT_TRUE(mentions(refusal(), {"no NVIDIA driver", "libcuda.so.1", "--gpus all"}));
}

// Once loaded, the stand-in answers to the driver's name.
class BadDriver : public testing::Test {
 protected:
  void SetUp() override {
    driver() = {};
    if (symbol_in<FakeDriver>("libcuda.so.1", "fake_driver") == nullptr) {
      GTEST_SKIP() << "the real driver is loaded";
    }
  }

  static FakeDriver& driver() { return *symbol_in<FakeDriver>(TENON_FAKE_DRIVER, "fake_driver"); }

  static std::string refusal_after(int init_result) {
    driver().init_result = init_result;
    return refusal();
  }
};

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
  EXPECT_TRUE(mentions(refusal(), {TENON_FAKE_DRIVER, "link stub"}));
}

TEST_F(BadDriver, MissingFunctionIsNamed) {
  driver().missing_function = "cuLaunchKernelEx";
  EXPECT_TRUE(mentions(refusal(), {TENON_FAKE_DRIVER, "lacks cuLaunchKernelEx"}));
}

TEST_F(BadDriver, NoGpuGivesTheVisibleDevices) {
  constexpr int kNoDevice = 100;
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  EXPECT_TRUE(mentions(refusal_after(kNoDevice), {"no GPU is visible", "is empty"}));
  setenv("CUDA_VISIBLE_DEVICES", "7", 1);
  EXPECT_TRUE(mentions(refusal_after(kNoDevice), {"CUDA_VISIBLE_DEVICES is \"7\""}));
  unsetenv("CUDA_VISIBLE_DEVICES");
  EXPECT_TRUE(mentions(refusal_after(kNoDevice), {"is not set", "nvidia-smi"}));
}

TEST_F(BadDriver, EachFaultOfTheMachineGetsAdvice) {
  const std::pair<int, const char*> cases[] = {{3, "forked"},
                                               {46, "exclusive use"},
                                               {304, "/dev/nvidia"},
                                               {802, "fabricmanager"},
                                               {803, "differ in version"},
                                               {804, "forward-compatibility"},
                                               {999, "nvidia_uvm"},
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
  EXPECT_TRUE(fails([] { Device("cuda"); }, ErrorCode::unavailable, {"fabricmanager"}));
  EXPECT_TRUE(Device::best().is_cpu());
  const std::vector<PluginAttempt> report = plugin_report();
  const auto attempt = std::ranges::find(report, "cuda", &PluginAttempt::backend);
  ASSERT_NE(attempt, report.end());
  EXPECT_EQ(attempt->state, PluginState::rejected);
  EXPECT_TRUE(mentions(attempt->message, {"fabricmanager"}));
}

TEST_F(BadDriver, AnyOtherFaultGetsTheDriversWords) {
  driver().init_result = 1;
  EXPECT_TRUE(mentions(refusal(TENON_ERROR_DEVICE), {"the driver's own words", "error 1"}));
}

}  // namespace
}  // namespace tenon::test
