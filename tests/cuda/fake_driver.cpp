#include "tests/cuda/fake_driver.hpp"

#include <cuda.h>
#include <tenon/c/types.h>

#include <cstdint>
#include <cstdlib>
#include <map>
#include <string_view>

#include "backends/cuda_plugin/kernels/probe.hpp"

namespace {

tenon::test::FakeDriver state;

[[gnu::destructor]] void unload() {
  if (state.after_unloading != nullptr) state.after_unloading();
}

int succeed() {
  return CUDA_SUCCESS;
}

int refuse() {
  return CUDA_ERROR_NOT_SUPPORTED;
}

int initialise(unsigned /*flags*/) {
  return state.init_result;
}

int get_error_string(int /*result*/, const char** text) {
  *text = "the driver's own words";
  return CUDA_SUCCESS;
}

int count_devices(int* count) {
  *count = 1;
  return CUDA_SUCCESS;
}

int get_total_memory(std::size_t* bytes, CUdevice /*device*/) {
  *bytes = 1 << 30;
  return CUDA_SUCCESS;
}

int get_device_attribute(int* value, CUdevice_attribute name, CUdevice /*device*/) {
  *value = 0;
  if (name == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *value = 8;
  if (name == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) *value = 227 << 10;
  return CUDA_SUCCESS;
}

int get_function_attribute(int* value, CUfunction_attribute name, const char* /*function*/) {
  *value = 0;
  if (name == CU_FUNC_ATTRIBUTE_PTX_VERSION) *value = tenon::cuda::kHopper;
  if (name == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *value = tenon::cuda::kProbeThreadsWithWgmma;
  return CUDA_SUCCESS;
}

int encode_tensor_map(const void* map) {
  constexpr int kAlignment = 64;
  ++state.tensor_maps;
  return tenon::cuda::is_aligned(map, kAlignment) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// Never freed, since the functions that free do nothing.
int allocate(void** data, std::size_t bytes) {
  *data = std::calloc(bytes, 1);
  return CUDA_SUCCESS;
}

int load_library(const void** library, const void* code) {
  constexpr std::uint32_t kFatBinaryMagic = 0xBA55ED50;
  *library = code;
  if (*static_cast<const std::uint32_t*>(code) != kFatBinaryMagic) return CUDA_ERROR_INVALID_IMAGE;
  return state.load_result;
}

// The handles of a kernel and of its function are its name.
int get_kernel(const char** kernel, const void* /*library*/, const char* name) {
  *kernel = name;
  return CUDA_SUCCESS;
}

int get_function(const char** function, const char* kernel) {
  *function = kernel;
  return CUDA_SUCCESS;
}

int launch(const CUlaunchConfig* /*config*/, const char* function) {
  state.launched_kernel = function;
  return CUDA_SUCCESS;
}

template <class Function>
void* address_of(Function* function) {
  return reinterpret_cast<void*>(function);
}

void* find(std::string_view name) {
  static const std::map<std::string_view, void*> functions = {
      {"cuInit", address_of(initialise)},
      {"cuDriverGetVersion", address_of(cuDriverGetVersion)},
      {"cuGetProcAddress", address_of(cuGetProcAddress_v2)},
      {"cuGetErrorString", address_of(get_error_string)},
      {"cuDeviceGetCount", address_of(count_devices)},
      {"cuDeviceTotalMem", address_of(get_total_memory)},
      {"cuDeviceGetAttribute", address_of(get_device_attribute)},
      {"cuFuncGetAttribute", address_of(get_function_attribute)},
      {"cuTensorMapEncodeTiled", address_of(encode_tensor_map)},
      {"cuTensorMapEncodeIm2col", address_of(encode_tensor_map)},
      {"cuMemAlloc", address_of(allocate)},
      {"cuMemHostAlloc", address_of(allocate)},
      {"cuLibraryLoadData", address_of(load_library)},
      {"cuLibraryGetKernel", address_of(get_kernel)},
      {"cuKernelGetFunction", address_of(get_function)},
      {"cuLaunchKernelEx", address_of(launch)}};
  if (name == state.missing_function) return nullptr;
  if (const auto known = functions.find(name); known != functions.end()) return known->second;
  return state.init_result == CUDA_SUCCESS ? address_of(succeed) : address_of(refuse);
}

}  // namespace

extern "C" TENON_EXPORT tenon::test::FakeDriver* fake_driver() {
  return &state;
}

// NOLINTBEGIN(readability-identifier-naming): the names are the driver's.
extern "C" TENON_EXPORT CUresult cuDriverGetVersion(int* driverVersion) {
  ++state.version_queries;
  *driverVersion = state.version;
  return static_cast<CUresult>(state.version_result);
}

extern "C" TENON_EXPORT CUresult
cuGetProcAddress_v2(const char* symbol, void** pfn, int /*cudaVersion*/, cuuint64_t /*flags*/,
                    CUdriverProcAddressQueryResult* /*symbolStatus*/) {
  *pfn = find(symbol);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
