#include "tests/cuda/fake_driver.hpp"

#include <tenon/c/types.h>

#include <cstdint>
#include <string_view>

extern "C" {
TENON_API tenon::test::FakeDriver fake_driver;
}

namespace {

int initialise(unsigned /*flags*/) {
  return fake_driver.init_result;
}

int get_version(int* version) {
  *version = fake_driver.version;
  return fake_driver.version_result;
}

int get_error_string(int /*result*/, const char** text) {
  *text = "the driver's own words";
  return 0;
}

int refuse() {
  constexpr int kNotSupported = 801;
  return kNotSupported;
}

int get_address(const char* name, void** address, int version, std::uint64_t flags, void* status);

void* find(std::string_view name) {
  if (name == fake_driver.missing_function) return nullptr;
  if (name == "cuInit") return reinterpret_cast<void*>(initialise);
  if (name == "cuDriverGetVersion") return reinterpret_cast<void*>(get_version);
  if (name == "cuGetProcAddress") return reinterpret_cast<void*>(get_address);
  if (name == "cuGetErrorString") return reinterpret_cast<void*>(get_error_string);
  return reinterpret_cast<void*>(refuse);
}

int get_address(const char* name, void** address, int /*version*/, std::uint64_t /*flags*/,
                void* /*status*/) {
  *address = find(name);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are the driver's.
extern "C" TENON_API int cuDriverGetVersion(int* version) {
  return get_version(version);
}

extern "C" TENON_API int cuGetProcAddress_v2(const char* name, void** address, int version,
                                             std::uint64_t flags, void* status) {
  return get_address(name, address, version, flags, status);
}
// NOLINTEND(readability-identifier-naming)
