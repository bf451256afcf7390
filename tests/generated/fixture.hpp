// Tests of generated kernels, which need a process of their own for each setting.
#pragma once

#include <cstdlib>
#include <functional>

#include "tests/host/process.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {

class GeneratedTest : public DeviceTest {
 protected:
  void SetUp() override {
    if (!GetParam().starts_with("cuda")) GTEST_SKIP() << "needs NVIDIA's driver";
  }

  // The new process inherits the variable, and has opened its device before it gets here.
  static void with_jit(const char* mode, const std::function<void()>& body) {
    setenv("TENON_CUDA_JIT", mode, 1);
    in_new_process(body);
    unsetenv("TENON_CUDA_JIT");
  }
};

}  // namespace tenon::test
