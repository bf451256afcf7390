// The kernel of the scalar interpreter. It is chosen for the elementwise programs that the quad
// interpreter cannot take, such as those that mix value types. A thread takes one element.
#include "backends/cuda_plugin/kernels/elementwise/elementwise.hpp"
#include "backends/cuda_plugin/kernels/elementwise/scalar_interpreter.cuh"

namespace tenon::cuda {
namespace {

struct Place {
  __device__ const Elements& operand(int i) const { return p.operands[i]; }
  __device__ int64_t offset(int i) const { return p.elements.offset(thread_index(), i); }

  const ScalarInterpreterParams& p;
};

__global__ void interpret_scalars(const __grid_constant__ ScalarInterpreterParams p) {
  const Place place{p};
  ScalarInterpreter interpreter(p.instructions, p.instruction_count, place);
  grid_dependency_sync();
  if (thread_index() < p.elements.count) interpreter.run(shared_memory<uint64_t>());
}

}  // namespace

Kernel interpret_scalars_kernel() {
  return address_of(interpret_scalars);
}

}  // namespace tenon::cuda
