// Puts a test's functions between the plugin and the real driver, by replacing dlsym.
#pragma once

#include <string_view>

namespace tenon::test {

// The test defines this. It is called for each function that the plugin looks up.
void hook_driver_function(std::string_view name, void*& address);

// Keeps the function at `address` in `real`, and leaves `wrapper` there instead.
template <class Function>
void wrap(void*& address, Function& real, Function wrapper) {
  real = reinterpret_cast<Function>(address);
  address = reinterpret_cast<void*>(wrapper);
}

}  // namespace tenon::test
