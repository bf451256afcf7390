// Loads kernels from their fat binaries with the driver alone.
#include "backends/cuda_plugin/runtime/lookup.hpp"

#include <mutex>
#include <unordered_map>

#include "backends/cuda_plugin/runtime/driver.hpp"
#include "backends/cuda_plugin/tables/symbol.hpp"

namespace tenon::cuda {
namespace {

constexpr const char* kAction = "load a kernel";

// A library serves every GPU. It is never unloaded, since any graph may hold its kernels.
class Libraries {
 public:
  CUlibrary find(const void* fat_binary) {
    const std::lock_guard lock(mutex_);
    if (const auto known = loaded_.find(fat_binary); known != loaded_.end()) return known->second;
    CUlibrary library = nullptr;
    check(
        driver().cuLibraryLoadData(&library, fat_binary, nullptr, nullptr, 0, nullptr, nullptr, 0),
        kAction);
    loaded_.emplace(fat_binary, library);
    return library;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const void*, CUlibrary> loaded_;
};

}  // namespace

CUfunction find_function(Kernel kernel) {
  // Never destroyed: a program's static destructors may still call the plugin.
  static auto* const libraries = new Libraries;
  const auto& [fat_binary, name] = *static_cast<const KernelSymbol*>(kernel);
  CUkernel handle = nullptr;
  check(driver().cuLibraryGetKernel(&handle, libraries->find(fat_binary), name), kAction);
  CUfunction function = nullptr;
  check(driver().cuKernelGetFunction(&function, handle), kAction);
  return function;
}

}  // namespace tenon::cuda
