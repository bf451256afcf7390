// How the stand-in for NVIDIA's driver behaves, and what it has seen. A test gets this from its
// function `fake_driver`.
#pragma once

namespace tenon::test {

struct FakeDriver {
  int version = 99000;
  int version_result = 0;
  int init_result = 999;  // With 0 there is one Hopper GPU, which takes any work and does none.
  int load_result = 0;    // Of loading a fat binary.
  const char* missing_function = "";
  void (*after_unloading)() = nullptr;  // Called as the process exits.

  int version_queries = 0;
  int tensor_maps = 0;
  const char* launched_kernel = "";  // The latest.
};

}  // namespace tenon::test
