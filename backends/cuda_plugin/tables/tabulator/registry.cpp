#include "backends/cuda_plugin/tables/tabulator/registry.hpp"

#include <fatbinary_section.h>

#include <cstdint>

namespace tenon::cuda {
namespace {

struct FatBinaryHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t content_bytes;
};

std::string_view bytes_of(const __fatBinC_Wrapper_t& wrapper) {
  const auto* const header = reinterpret_cast<const FatBinaryHeader*>(wrapper.data);
  return {reinterpret_cast<const char*>(header), header->header_bytes + header->content_bytes};
}

}  // namespace

Registry& registry() {
  static Registry instance;
  return instance;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's --wrap
// chooses these names.
extern "C" void** __real___cudaRegisterFatBinary(const __fatBinC_Wrapper_t* wrapper);

extern "C" void** __wrap___cudaRegisterFatBinary(const __fatBinC_Wrapper_t* wrapper) {
  registry().fat_binaries.push_back(bytes_of(*wrapper));
  return __real___cudaRegisterFatBinary(wrapper);
}

// Each file registers its kernels straight after its fat binary. None is launched here, so the
// runtime need not hear of them, and the parameters that follow these are left out.
extern "C" void __wrap___cudaRegisterFunction(void** /*fat_binary*/, Kernel kernel,
                                              const char* name) {
  registry().kernels.push_back({kernel, registry().fat_binaries.size() - 1, name});
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace tenon::cuda
