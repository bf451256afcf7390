// The CUDA plugin and the stand-in for its driver, opened as libraries.
#pragma once

#include <gtest/gtest.h>
#include <tenon/plugin.h>

#include <string>
#include <string_view>

#include "system/library.hpp"
#include "tests/cuda/fake_driver.hpp"
#include "tests/support/driver.hpp"

namespace tenon::test {

inline constexpr bool kIsWindows = std::string_view(kDriverName).ends_with(".dll");

template <class T>
T* symbol_in(const char* library, const char* name) {
  return system::Library::open(library).find<T>(name);
}

// From now on the stand-in answers to the driver's name, even where there is a real one.
inline FakeDriver& load_fake_driver() {
  return *symbol_in<FakeDriver*()>(TENON_FAKE_DRIVER, "fake_driver")();
}

inline tenon_backend enter_plugin() {
  const tenon_host host{sizeof host, TENON_PLUGIN_ABI_VERSION, nullptr, nullptr};
  tenon_backend backend{};
  backend.size = sizeof backend;
  tenon_message error{};
  auto* const entry =
      symbol_in<tenon_plugin_entry_function>(TENON_CUDA_PLUGIN, "tenon_plugin_entry");
  EXPECT_EQ(entry(&host, &backend, &error), TENON_OK);
  return backend;
}

// Why the plugin does not start.
inline std::string refusal(tenon_status expected = TENON_ERROR_UNAVAILABLE) {
  const tenon_backend backend = enter_plugin();
  std::int32_t count = 0;
  tenon_message error{};
  EXPECT_EQ(backend.start(backend.instance, &count, &error), expected);
  return error.text;
}

}  // namespace tenon::test
