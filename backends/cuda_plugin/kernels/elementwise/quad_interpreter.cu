// The kernel of the quad interpreter. A thread takes one quad, or in a large tensor 64 bytes of
// values.
#include "backends/cuda_plugin/kernels/elementwise/quad_interpreter.cuh"

namespace tenon::cuda {
namespace {

template <class T, int kQuads>
__global__ void __launch_bounds__(kMostInterpreterThreads, 8)
    interpret_quads(const __grid_constant__ QuadInterpreterParams p) {
  const ElementShare<T, kQuads> share(p);
  QuadInterpreter<T, kQuads, ElementShare<T, kQuads>> interpreter(p.bytecode, share);
  grid_dependency_sync();
  if (!share.is_empty()) interpreter.run();
}

template <class T>
Kernel for_quads(int quads) {
  constexpr int kMostQuads = kMostSlotBytes / sizeof(Quad<T>);
  return address_of(quads == 1 ? interpret_quads<T, 1> : interpret_quads<T, kMostQuads>);
}

}  // namespace

Kernel interpret_quads_kernel(tenon_dtype type, int quads_per_thread) {
  if (type == TENON_INT64) return for_quads<int64_t>(quads_per_thread);
  return type == TENON_FLOAT64 ? for_quads<double>(quads_per_thread)
                               : for_quads<float>(quads_per_thread);
}

}  // namespace tenon::cuda
