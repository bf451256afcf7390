// The interpreter for programs whose values are bools and one other type, T. A bool is held as 0
// or 1.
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
    const auto& row_threads = p_.threads.axes[p_.threads.rank - 1].size;
    const int64_t left = p_.row_size - kQuad * row_threads.divide(thread_index()).remainder;
#pragma unroll
    for (int q = 0; q < kMostQuads; ++q) {
      sizes_[q] = max(min(left - q * p_.gap, int64_t{kQuad}), int64_t{0});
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
  static constexpr int kMostQuads = kMostSlotBytes / sizeof(Quad<T>);

  __device__ static T constant_of(const Step& step) {
    using Bits = std::conditional_t<std::is_same_v<T, float>, uint32_t, uint64_t>;
    return detail::bit_cast<T>(static_cast<Bits>(step.constant));
  }

  // Calls visit(q, offset) for each of the thread's quads of an operand.
  template <class Visit>
  __device__ void for_each_quad(int operand, Visit visit) const {
    const int64_t stride = p_.gap * p_.operands[operand].step;
    int64_t offset = p_.threads.offset(thread_index(), operand);
#pragma unroll
    for (int q = 0; q < kMostQuads; ++q, offset += stride) {
      if (q < p_.quads_per_thread) visit(q, offset);
    }
  }

  __device__ Quad<T>& slot(int number, int q) const {
    return shared_memory<Quad<T>>()[(number * p_.quads_per_thread + q) * blockDim.x + threadIdx.x];
  }

  // Arguments that `function` ignores are never read.
  template <class Function>
  __device__ void map(const Step& step, Function function) {
#pragma unroll 1
    for (int q = 0; q < p_.quads_per_thread; ++q) {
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
      if (!std::is_same_v<T, float>) return backend::narrow(a, step.operand);
      if (step.operand == TENON_FLOAT16) return __half2float(__float2half_rn(a));
      return step.operand == TENON_BFLOAT16 ? __bfloat162float(__float2bfloat16_rn(a)) : a;
    });
  }

  __device__ void load_operand(const Step& step) {
    const Quads& from = p_.operands[step.operand];
    if (from.dtype == TENON_BOOL) return load_bools(step, from);
    Fetched<T> fetched[kMostQuads];
    for_each_quad(step.operand,
                  [&](int q, int64_t offset) { fetched[q] = fetch<T>(from, offset, sizes_[q]); });
    for_each_quad(step.operand,
                  [&](int q, int64_t) { slot(step.result, q) = decode(from, fetched[q]); });
  }

  __device__ void load_bools(const Step& step, const Quads& from) {
    for_each_quad(step.operand, [&](int q, int64_t offset) {
      Quad<T> truths;
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        truths[i] = i < sizes_[q] && element<std::uint8_t>(from, offset + i * from.step) != 0;
      }
      slot(step.result, q) = truths;
    });
  }

  __device__ void store_operand(const Step& step) {
    for_each_quad(step.operand, [&](int q, int64_t offset) {
      const Quad<T> values = slot(step.arguments[0], q);
      store(p_.operands[step.operand], offset, sizes_[q], values);
    });
  }

  const ElementwiseParams& p_;
  int sizes_[kMostQuads];
};

template <class T>
__global__ void interpret_quads(const __grid_constant__ ElementwiseParams p) {
  QuadInterpreter<T> interpreter(p);
  await_inputs();
  if (thread_index() >= p.threads.count) return;
#pragma unroll 1
  for (int i = 0; i < p.step_count; ++i) {
    interpreter.execute(p.steps[i]);
  }
}

}  // namespace

Kernel interpret_quads_kernel(tenon_dtype type) {
  if (type == TENON_INT64) return address_of(interpret_quads<int64_t>);
  return address_of(type == TENON_FLOAT64 ? interpret_quads<double> : interpret_quads<float>);
}

}  // namespace tenon::cuda
