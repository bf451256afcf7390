#include "tests/cuda/driver_hook.hpp"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <tenon/c/types.h>

namespace tenon::test {
namespace {

PFN_cuGetProcAddress_v12000 real_get_address;

CUresult get_address(const char* name, void** address, int version, cuuint64_t flags,
                     CUdriverProcAddressQueryResult* status) {
  const CUresult result = real_get_address(name, address, version, flags, status);
  if (flags == CU_GET_PROC_ADDRESS_LEGACY_STREAM) hook_driver_function(name, *address);
  return result;
}

}  // namespace
}  // namespace tenon::test

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" TENON_API void* dlsym(void* library, const char* name) noexcept {
  static const auto real_dlsym =
      reinterpret_cast<void* (*)(void*, const char*)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"));
  void* address = real_dlsym(library, name);
  if (address != nullptr && std::string_view(name) == "cuGetProcAddress_v2") {
    tenon::test::wrap(address, tenon::test::real_get_address, tenon::test::get_address);
  }
  return address;
}
