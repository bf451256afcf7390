// An empty kernel, whose attributes tell which of the plugin's builds the driver has chosen.
#pragma once

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

// The probe's limit on threads has this value only in code compiled with wgmma (sm_90a).
inline constexpr int kProbeThreadsWithWgmma = 128;

Kernel probe_kernel();

}  // namespace tenon::cuda
