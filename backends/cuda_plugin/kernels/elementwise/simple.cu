// The commonest elementwise programs, without an interpreter: a conversion between float types, or
// one common opcode. It is chosen when the operands are at most two-dimensional, with rows of
// whole, aligned quads. A thread takes four quads, a block's width apart.
#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/elementwise/elementwise.hpp"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {
namespace {

constexpr int kQuads = kSimpleQuadsPerThread;

template <tenon_opcode kOpcode>
__device__ void apply_to_all(Quad<float> (&a)[kQuads], const Quad<float> (&b)[kQuads]) {
#pragma unroll
  for (int i = 0; i < kQuads * kQuad; ++i) {
    float& value = a[i / kQuad][i % kQuad];
    value = backend::evaluate(kOpcode, value, b[i / kQuad][i % kQuad]);
  }
}

// Sets a to opcode(a, b). An opcode that is not in the set leaves a as it is.
template <tenon_opcode... kOpcodes>
__device__ void apply(OpcodeSet<kOpcodes...>, tenon_opcode opcode, Quad<float> (&a)[kQuads],
                      const Quad<float> (&b)[kQuads]) {
  ((opcode == kOpcodes ? apply_to_all<kOpcodes>(a, b) : void()), ...);
}

__global__ void __launch_bounds__(kSimpleThreads)
    run_simple(const __grid_constant__ SimpleParams p) {
  const int first = blockIdx.x * kSimpleThreads * kQuads + threadIdx.x;
  FastDivmod<int>::Result places[kQuads];
#pragma unroll
  for (int q = 0; q < kQuads; ++q) {
    places[q] = p.row_quads.divide(min(first + q * kSimpleThreads, p.quads - 1));
  }
  const auto offset = [&](const SimpleOperand& operand, int q) {
    return places[q].quotient * operand.pitch + int64_t{places[q].remainder} * kQuad;
  };
  const auto read = [&](const SimpleOperand& from, Quad<float>(&quads)[kQuads]) {
    with_float_type(from.dtype, [&](auto type) {
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        quads[q] = load_quad(&element<decltype(type)>(from, offset(from, q)));
      }
    });
  };
  grid_dependency_sync();

  Quad<float> a[kQuads], b[kQuads] = {};
  read(p.a, a);
  if (p.b.data != nullptr) read(p.b, b);
  apply(SimpleOpcodes(), p.opcode, a, b);
  with_float_type(p.y.dtype, [&](auto type) {
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      if (first + q * kSimpleThreads >= p.quads) break;
      store_quad(&element<decltype(type)>(p.y, offset(p.y, q)), a[q]);
    }
  });
}

}  // namespace

Kernel simple_kernel() {
  return address_of(run_simple);
}

}  // namespace tenon::cuda
