// set_condition gives a conditional graph node the value of a predicate, and forward_fault passes
// on an index that was out of range in a graph with such nodes. Each runs on one thread.
#include "backends/cuda_plugin/kernels/condition.hpp"
#include "backends/cuda_plugin/kernels/device.cuh"

namespace tenon::cuda {
namespace {

__global__ void set_condition(const ConditionParams p, const volatile Fault* fault) {
  // The record is in host memory, so it is fetched while the kernel before still runs. If that one
  // raises it, the loop ends a trip later.
  const bool has_failed = fault->raised != 0;
  grid_dependency_sync();
  [[maybe_unused]] const bool runs = *p.predicate == p.runs_if && !has_failed;
#if CUDART_VERSION >= TENON_FIRST_CUDA_WITH_CONDITIONALS
  cudaGraphSetConditional(p.handle, runs);
#endif
}

__global__ void forward_fault(volatile Fault* from, Fault* to) {
  grid_dependency_sync();
  if (from->raised == 0) return;
  report_index(from->index, from->size, from->label, to);
  from->raised = 0;
}

}  // namespace

Kernel set_condition_kernel() {
  return address_of(set_condition);
}

Kernel forward_fault_kernel() {
  return address_of(forward_fault);
}

}  // namespace tenon::cuda
