// The interpreter for programs whose values are bools and floats of one type, T. A bool is held
// as 0 or 1.
#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/elementwise.hpp"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {
namespace {

// Opcodes too rare to be worth a copy for each element.
template <class T>
__device__ __noinline__ T evaluate_one(tenon_opcode opcode, bool is_bool, T a, T b) {
  if (backend::is_comparison(opcode)) return backend::compare(opcode, a, b);
  return is_bool ? backend::logic(opcode, a != 0, b != 0) : backend::evaluate(opcode, a, b);
}

template <class T>
class QuadInterpreter {
 public:
  __device__ explicit QuadInterpreter(const ElementwiseParams& params) : p_(params) {
    for (int q = 0; q < kQuads; ++q) {
      sizes_[q] = p_.quads.size(quad_index(q));
    }
  }

  __device__ void execute(const Step& step) {
    switch (step.opcode) {
      case TENON_OP_LOAD: return load_operand(step);
      case TENON_OP_STORE: return store_operand(step);
      case TENON_OP_CONSTANT: return map(step, [&](T, T, T) { return constant_of(step); });
      case TENON_OP_CAST:
        return map(step, [&](T a, T, T) { return step.type == TENON_BOOL ? a != 0 : a; });
      case TENON_OP_NARROW: return narrow(step);
      case TENON_OP_SELECT: return map(step, [](T a, T b, T c) { return a != 0 ? b : c; });
      case TENON_OP_ADD: return map_inline<TENON_OP_ADD>(step);
      case TENON_OP_SUB: return map_inline<TENON_OP_SUB>(step);
      case TENON_OP_MUL: return map_inline<TENON_OP_MUL>(step);
      case TENON_OP_DIV: return map_inline<TENON_OP_DIV>(step);
      case TENON_OP_NEG: return map_inline<TENON_OP_NEG>(step);
      case TENON_OP_RELU: return map_inline<TENON_OP_RELU>(step);
      case TENON_OP_MIN: return map_inline<TENON_OP_MIN>(step);
      case TENON_OP_MAX: return map_inline<TENON_OP_MAX>(step);
      case TENON_OP_EXP: return map_inline<TENON_OP_EXP>(step);
      case TENON_OP_TANH: return map_inline<TENON_OP_TANH>(step);
      case TENON_OP_SIGMOID: return map_inline<TENON_OP_SIGMOID>(step);
      case TENON_OP_SILU: return map_inline<TENON_OP_SILU>(step);
      case TENON_OP_GELU: return map_inline<TENON_OP_GELU>(step);
      default:
        return map(step, [&](T a, T b, T) {
          return evaluate_one(step.opcode, step.type == TENON_BOOL, a, b);
        });
    }
  }

 private:
  static constexpr int kQuads = kSlotBytes / sizeof(Quad<T>);

  __device__ static T constant_of(const Step& step) {
    return std::is_same_v<T, float> ? __uint_as_float(step.constant)
                                    : __longlong_as_double(step.constant);
  }

  __device__ int64_t quad_index(int q) const {
    return (int64_t{blockIdx.x} * kQuads + q) * blockDim.x + threadIdx.x;
  }

  __device__ Quad<T>& slot(int number, int q) const {
    return shared_memory<Quad<T>>()[(number * kQuads + q) * blockDim.x + threadIdx.x];
  }

  // Arguments that `function` ignores are never read.
  template <class Function>
  __device__ void map(const Step& step, Function function) {
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const Quad<T> a = slot(step.arguments[0], q);
      const Quad<T> b = slot(step.arguments[1], q);
      const Quad<T> c = slot(step.arguments[2], q);
      Quad<T> result;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        result[i] = function(a[i], b[i], c[i]);
      }
      slot(step.result, q) = result;
    }
  }

  template <tenon_opcode kOpcode>
  __device__ void map_inline(const Step& step) {
    map(step, [](T a, T b, T) { return backend::evaluate(kOpcode, a, b); });
  }

  __device__ void narrow(const Step& step) {
    map(step, [&](T a, T, T) -> T {
      if (std::is_same_v<T, double>) return a;
      if (step.operand == TENON_FLOAT16) return __half2float(__float2half_rn(a));
      return step.operand == TENON_BFLOAT16 ? __bfloat162float(__float2bfloat16_rn(a)) : a;
    });
  }

  __device__ void load_operand(const Step& step) {
    const Quads& from = p_.operands[step.operand];
    if (from.dtype == TENON_BOOL) return load_bools(step, from);
    Fetched<T> fetched[kQuads];
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      fetched[q] = fetch<T>(from, p_.quads.offset(quad_index(q), step.operand), sizes_[q]);
    }
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      slot(step.result, q) = decode(from, fetched[q]);
    }
  }

  __device__ void load_bools(const Step& step, const Quads& from) {
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const int64_t first = p_.quads.offset(quad_index(q), step.operand);
      Quad<T> truths;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        truths[i] = i < sizes_[q] && element<std::uint8_t>(from, first + i * from.step) != 0;
      }
      slot(step.result, q) = truths;
    }
  }

  __device__ void store_operand(const Step& step) {
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const Quad<T> values = slot(step.arguments[0], q);
      store(p_.operands[step.operand], p_.quads.offset(quad_index(q), step.operand), sizes_[q],
            values);
    }
  }

  const ElementwiseParams& p_;
  int sizes_[kQuads];
};

template <class T>
__global__ void interpret_floats(const __grid_constant__ ElementwiseParams p) {
  QuadInterpreter<T> interpreter(p);
  await_inputs();
#pragma unroll 1
  for (int i = 0; i < p.step_count; ++i) {
    interpreter.execute(p.steps[i]);
  }
}

}  // namespace

Kernel interpret_floats_kernel(bool in_doubles) {
  return address_of(in_doubles ? interpret_floats<double> : interpret_floats<float>);
}

}  // namespace tenon::cuda
