#include "tests/generated/driver_spy.hpp"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <tenon/c/types.h>

#include <mutex>
#include <set>
#include <string_view>

namespace tenon::test {

DriverCalls driver_calls;

namespace {

PFN_cuGetProcAddress_v12000 real_get_address;
PFN_cuLinkCreate_v6050 real_create_linker;
PFN_cuModuleGetFunction_v2000 real_get_function;
PFN_cuLaunchKernelEx_v11060 real_launch;
PFN_cuGraphExecKernelNodeSetParams_v12000 real_set_node;

std::mutex functions_mutex;
auto& generated_functions = *new std::set<CUfunction>;  // A worker may outlive main.

bool is_generated(CUfunction function) {
  const std::lock_guard lock(functions_mutex);
  return generated_functions.contains(function);
}

CUresult create_linker(unsigned count, CUjit_option* options, void** values, CUlinkState* linker) {
  ++driver_calls.compilations_begun;
  return real_create_linker(count, options, values, linker);
}

CUresult get_function(CUfunction* function, CUmodule module, const char* name) {
  const CUresult result = real_get_function(function, module, name);
  const std::lock_guard lock(functions_mutex);
  generated_functions.insert(*function);
  ++driver_calls.kernels_compiled;
  return result;
}

CUresult launch(const CUlaunchConfig* config, CUfunction function, void** params, void** extra) {
  if (is_generated(function)) ++driver_calls.launches;
  return real_launch(config, function, params, extra);
}

CUresult set_node(CUgraphExec graph, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* params) {
  const CUresult result = real_set_node(graph, node, params);
  if (result == CUDA_SUCCESS && is_generated(params->func)) ++driver_calls.node_updates;
  return result;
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
  if (wanted == "cuLinkCreate") wrap(*address, real_create_linker, create_linker);
  if (wanted == "cuModuleGetFunction") wrap(*address, real_get_function, get_function);
  if (wanted == "cuLaunchKernelEx") wrap(*address, real_launch, launch);
  if (wanted == "cuGraphExecKernelNodeSetParams") wrap(*address, real_set_node, set_node);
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
