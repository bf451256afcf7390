// An empty kernel, whose attributes tell which of the plugin's builds the driver has chosen.
#pragma once

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

// The kernel's limit on threads is this only in code with Hopper's warpgroup instructions.
inline constexpr int kProbeThreadsWithWgmma = 128;

Kernel probe_kernel();

}  // namespace tenon::cuda
