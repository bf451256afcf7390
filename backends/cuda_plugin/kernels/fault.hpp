// How a kernel reports an index that is out of range. A trap would poison the host's context too.
#pragma once

#include <cstdint>

#include "backends/common/operands.hpp"
#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

// The record of a bad index. It lives in pinned host memory, where a wait on the stream finds it.
struct Fault {
  Fault* target;      // The record that a kernel writes to when it is given this one.
  const char* label;  // The name of the node that met the index.
  std::int64_t index;
  std::int64_t size;
  std::int32_t raised;
};

// A copy of a node's label that lives as long as the process, since a fault may be reported after
// its node and its executable have gone. Kernels only pass the address on.
const char* lasting_label(const tenon_node& node);

// A kernel (Fault* from, Fault* to) for one thread, which makes `to` the target of `from`.
Kernel route_faults_kernel();

#ifdef __CUDACC__
__device__ inline void report_index(std::int64_t index, std::int64_t size, const char* label,
                                    Fault* fault) {
  volatile Fault& record = *fault->target;
  if (record.raised == 0) {
    record.label = label;
    record.index = index;
    record.size = size;
    __threadfence_system();
    record.raised = 1;
  }
}

// The position that an index means in a dimension of `size`, or -1 once it has been reported.
__device__ inline std::int64_t checked_position(std::int64_t index, std::int64_t size,
                                                const char* label, Fault* fault) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  report_index(index, size, label, fault);
  return -1;
}

// The start of an append of `count` positions, or -1 once it has been reported not to fit.
__device__ inline std::int64_t checked_start(std::int64_t start, std::int64_t count,
                                             std::int64_t size, const char* label, Fault* fault) {
  if (backend::append_fits(start, count, size)) return start;
  report_index(backend::first_misfit(start, size), size, label, fault);
  return -1;
}
#endif

}  // namespace tenon::cuda
