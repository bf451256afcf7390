// The probe kernel, which is never launched: the launcher only reads its attributes.
#include "backends/cuda_plugin/kernels/device.cuh"
#include "backends/cuda_plugin/kernels/probe.hpp"

namespace tenon::cuda {
namespace {

__global__ void __launch_bounds__(kHasWgmma ? kProbeThreadsWithWgmma : kWarpSize) probe() {}

}  // namespace

Kernel probe_kernel() {
  return address_of(probe);
}

}  // namespace tenon::cuda
