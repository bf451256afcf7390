// The fat binaries and kernels that nvcc's host code registers with the CUDA runtime, before main.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

struct RegisteredKernel {
  Kernel kernel;
  std::size_t fat_binary;  // An index.
  std::string_view name;
};

struct Registry {
  std::vector<std::string_view> fat_binaries;
  std::vector<RegisteredKernel> kernels;
};

Registry& registry();

}  // namespace tenon::cuda
