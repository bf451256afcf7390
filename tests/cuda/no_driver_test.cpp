// The CUDA plugin without a driver. This is a program of its own, since the stand-in for the driver
// is never unloaded.
#include "tests/cuda/plugin.hpp"
#include "tests/support/compare.hpp"

namespace tenon::test {
namespace {

bool has_driver() {
  try {
    system::Library::open_installed(kDriverName).close();
    return true;
  } catch (const system::Error&) {
    return false;
  }
}

TEST(NoDriver, IsReportedWithWhatToDo) {
  if (has_driver()) GTEST_SKIP() << "this machine has a driver";
  const char* const advice = kIsWindows ? "display driver" : "--gpus all";
  EXPECT_TRUE(mentions(refusal(), {"no NVIDIA driver", kDriverName, advice}));
}

}  // namespace
}  // namespace tenon::test
