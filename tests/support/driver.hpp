// Calling NVIDIA's driver as the host's own code would.
#pragma once

#include <gtest/gtest.h>

#include "system/library.hpp"

namespace tenon::test {

#ifdef _WIN32
inline constexpr const char* kDriverName = "nvcuda.dll";
#else
inline constexpr const char* kDriverName = "libcuda.so.1";
#endif

// The tests are built without the toolkit, so they call the driver by name.
template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  const auto function = system::Library::open_installed(kDriverName).find<int(Arguments...)>(name);
  ASSERT_EQ(function(arguments...), 0) << name;
}

}  // namespace tenon::test
