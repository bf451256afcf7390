// The kernels around a conditional graph node. Each runs on one thread.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/fault.hpp"

namespace tenon::cuda {

// The first release with full support for conditional nodes.
#define TENON_FIRST_CUDA_WITH_CONDITIONALS 12040

struct ConditionParams {
  std::uint64_t handle;  // A CUgraphConditionalHandle.
  const bool* predicate;
  bool runs_if;
};

// Sets the handle to whether the predicate equals `runs_if`, or to false once the fault is raised.
Kernel set_condition_kernel();

// A kernel (Fault* from, Fault* to) that reports to `to` what `from` holds, and clears `from`.
Kernel forward_fault_kernel();

}  // namespace tenon::cuda
