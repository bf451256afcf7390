// The interpreter for programs whose values are bools and one other type, T. A bool is held as 0
// or 1. The latest result stays in registers, and only one that is needed later goes to a slot.
#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/elementwise_share.cuh"

namespace tenon::cuda {
namespace {

// Opcodes too rare to be worth a copy for each element.
template <class T>
__device__ __noinline__ T evaluate_one(tenon_opcode opcode, bool is_bool, T a, T b) {
  return is_bool ? backend::logic(opcode, a != 0, b != 0) : backend::evaluate(opcode, a, b);
}

// Stands for any number of values, in one register.
template <class T>
struct Repeated {
  __device__ T operator[](int /*i*/) const { return value; }

  T value;
};

template <class T, int kQuads>
class QuadInterpreter {
 public:
  __device__ explicit QuadInterpreter(const ElementwiseParams& params)
      : p_(params), share_(params) {}

  __device__ void run() {
    if (share_.is_empty()) return;
#pragma unroll 1
    for (int i = 0; i < p_.step_count; ++i) {
      const Step step = p_.steps[i];
      if (step.opcode == TENON_OP_CONSTANT) continue;
      execute(step);
      if (step.result == Step::kNone) continue;
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        slot(step.result, q) = latest_.quads[q];
      }
    }
  }

 private:
  using Share = ElementShare<T, kQuads>;
  using Values = typename Share::Values;

  __device__ static Quad<T>& slot(int number, int q) {
    return shared_memory<Quad<T>>()[(number * kQuads + q) * blockDim.x + threadIdx.x];
  }

  __device__ static bool is_constant(int source) {
    return source >= Step::kFirstConstant && source < Step::kLatest;
  }

  __device__ T constant(int source) const {
    using Bits = std::conditional_t<std::is_same_v<T, float>, uint32_t, uint64_t>;
    return detail::bit_cast<T>(static_cast<Bits>(p_.steps[source - Step::kFirstConstant].constant));
  }

  __device__ Values argument(int source) const {
    if (source == Step::kLatest) return latest_;
    Values values;
    if (is_constant(source)) {
#pragma unroll
      for (int i = 0; i < Share::kSize; ++i) {
        values[i] = constant(source);
      }
    } else {
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        values.quads[q] = slot(source, q);
      }
    }
    return values;
  }

  // Sets each of the latest values to function(itself, its number).
  template <class Function>
  __device__ void update(Function function) {
#pragma unroll
    for (int i = 0; i < Share::kSize; ++i) {
      latest_[i] = function(latest_[i], i);
    }
  }

  __device__ void make_bools() {
    update([](T a, int) { return a != 0; });
  }

  __device__ void execute(const Step& step) {
    if (step.opcode == TENON_OP_LOAD) {
      latest_ = share_.load(step.operand);
      if (step.type == TENON_BOOL) make_bools();
    } else if (step.opcode == TENON_OP_SELECT) {
      select(step);
    } else if (is_constant(step.arguments[1])) {
      latest_ = argument(step.arguments[0]);
      combine(step, Repeated<T>{constant(step.arguments[1])});
    } else if (step.arguments[1] == Step::kNone) {
      latest_ = argument(step.arguments[0]);
      transform(step);
    } else {
      const Values second = argument(step.arguments[1]);
      latest_ = argument(step.arguments[0]);
      combine(step, second);
    }
  }

  // The conditions become bits, so that no more than two sets of values are in registers.
  __device__ void select(const Step& step) {
    const Values conditions = argument(step.arguments[0]);
    unsigned truths = 0;
#pragma unroll
    for (int i = 0; i < Share::kSize; ++i) {
      if (conditions[i] != 0) truths |= 1U << i;
    }
    const Values otherwise = argument(step.arguments[2]);
    latest_ = argument(step.arguments[1]);
    update([&](T chosen, int i) { return (truths >> i & 1) != 0 ? chosen : otherwise[i]; });
  }

  __device__ void narrow(tenon_dtype dtype) {
    with_stored_type<T>(dtype, [&](auto type) {
      update([](T a, int) { return static_cast<T>(static_cast<decltype(type)>(a)); });
    });
  }

  // In these two, an opcode of one argument ignores `b`.
  template <tenon_opcode kOpcode, class Second = Repeated<T>>
  __device__ void apply(const Second& b = {}) {
    update([&](T a, int i) -> T {
      if (backend::is_comparison(kOpcode)) return backend::compare(kOpcode, a, b[i]);
      return backend::evaluate(kOpcode, a, b[i]);
    });
  }

  template <class Second = Repeated<T>>
  __device__ void apply_rare(const Step& step, const Second& b = {}) {
    update([&](T a, int i) { return evaluate_one(step.opcode, step.type == TENON_BOOL, a, b[i]); });
  }

  // A step of one argument.
  __device__ void transform(const Step& step) {
    switch (step.opcode) {
      case TENON_OP_STORE: return share_.store(step.operand, latest_);
      case TENON_OP_CAST:
        if (step.type == TENON_BOOL) make_bools();
        return;
      case TENON_OP_NARROW: return narrow(step.operand);
      case TENON_OP_NEG: return apply<TENON_OP_NEG>();
      case TENON_OP_ABS: return apply<TENON_OP_ABS>();
      case TENON_OP_RELU: return apply<TENON_OP_RELU>();
      default: break;
    }
    if constexpr (std::is_same_v<T, float>) {
      switch (step.opcode) {
        case TENON_OP_SQRT: return apply<TENON_OP_SQRT>();
        case TENON_OP_EXP: return apply<TENON_OP_EXP>();
        case TENON_OP_LOG: return apply<TENON_OP_LOG>();
        case TENON_OP_TANH: return apply<TENON_OP_TANH>();
        case TENON_OP_SIGMOID: return apply<TENON_OP_SIGMOID>();
        case TENON_OP_SILU: return apply<TENON_OP_SILU>();
        case TENON_OP_GELU: return apply<TENON_OP_GELU>();
        default: break;
      }
    }
    apply_rare(step);
  }

  // A step of two arguments.
  template <class Second>
  __device__ void combine(const Step& step, const Second& b) {
    switch (step.opcode) {
      case TENON_OP_EQUAL: return apply<TENON_OP_EQUAL>(b);
      case TENON_OP_NOT_EQUAL: return apply<TENON_OP_NOT_EQUAL>(b);
      case TENON_OP_LESS: return apply<TENON_OP_LESS>(b);
      case TENON_OP_LESS_EQUAL: return apply<TENON_OP_LESS_EQUAL>(b);
      case TENON_OP_ADD: return apply<TENON_OP_ADD>(b);
      case TENON_OP_SUB: return apply<TENON_OP_SUB>(b);
      case TENON_OP_MUL: return apply<TENON_OP_MUL>(b);
      case TENON_OP_MIN: return apply<TENON_OP_MIN>(b);
      case TENON_OP_MAX: return apply<TENON_OP_MAX>(b);
      default: break;
    }
    if constexpr (std::is_same_v<T, float>) {
      if (step.opcode == TENON_OP_DIV) return apply<TENON_OP_DIV>(b);
    }
    apply_rare(step, b);
  }

  const ElementwiseParams& p_;
  Share share_;
  Values latest_{};
};

template <class T, int kQuads>
__global__ void __launch_bounds__(kMostInterpreterThreads, 8)
    interpret_quads(const __grid_constant__ ElementwiseParams p) {
  QuadInterpreter<T, kQuads> interpreter(p);
  await_inputs();
  interpreter.run();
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
