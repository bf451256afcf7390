// Preloaded into a test, this makes the real driver look like that of a small share of a GPU: it
// has no room for a cluster of more than TENON_TEST_LARGEST_CLUSTER blocks, and launches none.
#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <tenon/c/types.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>

namespace {

PFN_cuGetProcAddress_v12000 real_get_address;
PFN_cuOccupancyMaxActiveClusters_v11070 real_count_clusters;
PFN_cuLaunchKernelEx_v11060 real_launch;

bool fits(const CUlaunchConfig& config) {
  const unsigned long largest = std::stoul(std::getenv("TENON_TEST_LARGEST_CLUSTER"));
  return std::ranges::none_of(std::span(config.attrs, config.numAttrs), [&](const auto& attribute) {
    return attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
           attribute.value.clusterDim.x > largest;
  });
}

CUresult count_clusters(int* count, CUfunction function, const CUlaunchConfig* config) {
  *count = 0;
  return fits(*config) ? real_count_clusters(count, function, config) : CUDA_SUCCESS;
}

CUresult launch(const CUlaunchConfig* config, CUfunction function, void** params, void** extra) {
  if (!fits(*config)) return CUDA_ERROR_INVALID_CLUSTER_SIZE;
  return real_launch(config, function, params, extra);
}

// Keeps the function at `address` in `real`, and leaves `wrapper` there instead.
template <class Function>
void wrap(void*& address, Function& real, Function wrapper) {
  real = reinterpret_cast<Function>(address);
  address = reinterpret_cast<void*>(wrapper);
}

CUresult get_address(const char* name, void** address, int version, cuuint64_t flags,
                     CUdriverProcAddressQueryResult* status) {
  const CUresult result = real_get_address(name, address, version, flags, status);
  if (flags != CU_GET_PROC_ADDRESS_LEGACY_STREAM) return result;
  const std::string_view wanted = name;
  if (wanted == "cuLaunchKernelEx") wrap(*address, real_launch, launch);
  if (wanted == "cuOccupancyMaxActiveClusters") wrap(*address, real_count_clusters, count_clusters);
  return result;
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
extern "C" TENON_API void* dlsym(void* library, const char* name) noexcept {
  static const auto real_dlsym =
      reinterpret_cast<void* (*)(void*, const char*)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"));
  void* address = real_dlsym(library, name);
  if (address != nullptr && std::string_view(name) == "cuGetProcAddress_v2") {
    wrap(address, real_get_address, get_address);
  }
  return address;
}
