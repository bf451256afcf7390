// The quad interpreter, which runs elementwise programs whose values are bools and one other type,
// T: float32, float64 or int64. A thread's values share the cost of decoding each instruction. The
// accumulator is in registers, and the slots are in shared memory.
#pragma once

#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/elementwise/element_share.cuh"

namespace tenon::cuda {

// Evaluates an opcode out of line, for those too rare or too long to inline for each element.
template <class T>
__device__ __noinline__ T evaluate_one(tenon_opcode opcode, T a, T b) {
  return backend::evaluate(opcode, a, b);
}

// `Share` has load(operand, values) and store(operand, values), for the thread's elements.
template <class T, int kQuads, class Share>
class QuadInterpreter {
 public:
  using Values = ThreadValues<T, kQuads>;

  __device__ QuadInterpreter(const QuadBytecode& bytecode, const Share& share)
      : bytecode_(bytecode), share_(share) {}

  // After a run, what the program stored last.
  __device__ const Values& accumulator() const { return accumulator_; }

  __device__ void run() {
    int next = 0;
#pragma unroll 1
    do {
      execute(bytecode_.instructions[next]);
    } while (++next < bytecode_.instruction_count);
  }

 private:
  // An instruction's further arguments come from a Slot or a Constant.
  struct Slot {
    __device__ Quad<T>& quad(int q) const { return first[q * kWarpSize]; }

    Quad<T>* first;
  };

  struct Constant {
    __device__ Quad<T> quad(int /*q*/) const { return {value, value, value, value}; }

    T value;
  };

  __device__ Slot slot(int source) const {
    const int row = warp_index() * bytecode_.slot_count + source;
    return {shared_memory<Quad<T>>() + row * kQuads * kWarpSize + lane_index()};
  }

  __device__ Constant constant(int source) const {
    using Bits = std::conditional_t<std::is_same_v<T, float>, uint32_t, uint64_t>;
    const auto bits =
        static_cast<Bits>(bytecode_.constants[source - QuadInstruction::kFirstConstant]);
    return {detail::bit_cast<T>(bits)};
  }

  __device__ Quad<T> quad_of(int source, int q) const {
    return source < QuadInstruction::kFirstConstant ? slot(source).quad(q)
                                                    : constant(source).quad(q);
  }

  __device__ void execute(QuadInstruction instruction) {
    switch (instruction.opcode) {
      case QuadInstruction::kSave: return save(slot(instruction.a));
      case QuadInstruction::kRecall: return recall(instruction.a);
      case TENON_OP_LOAD: return share_.load(instruction.a, accumulator_);
      case TENON_OP_STORE: return share_.store(instruction.a, accumulator_);
      case TENON_OP_NARROW: return narrow(instruction.a);
      case TENON_OP_SELECT: return select(instruction.a, instruction.b);
      case TENON_OP_EQUAL: return apply_with<TENON_OP_EQUAL>(instruction.a);
      case TENON_OP_NOT_EQUAL: return apply_with<TENON_OP_NOT_EQUAL>(instruction.a);
      case TENON_OP_LESS: return apply_with<TENON_OP_LESS>(instruction.a);
      case TENON_OP_LESS_EQUAL: return apply_with<TENON_OP_LESS_EQUAL>(instruction.a);
      case TENON_OP_ADD: return apply_with<TENON_OP_ADD>(instruction.a);
      case TENON_OP_SUB: return apply_with<TENON_OP_SUB>(instruction.a);
      case TENON_OP_MUL: return apply_with<TENON_OP_MUL>(instruction.a);
      case TENON_OP_DIV: return apply_with<TENON_OP_DIV>(instruction.a);
      case TENON_OP_MIN: return apply_with<TENON_OP_MIN>(instruction.a);
      case TENON_OP_MAX: return apply_with<TENON_OP_MAX>(instruction.a);
      case TENON_OP_NEG: return apply<TENON_OP_NEG>(Constant{});
      case TENON_OP_ABS: return apply<TENON_OP_ABS>(Constant{});
      case TENON_OP_RELU: return apply<TENON_OP_RELU>(Constant{});
      case TENON_OP_SQRT: return apply<TENON_OP_SQRT>(Constant{});
      case TENON_OP_EXP: return apply<TENON_OP_EXP>(Constant{});
      case TENON_OP_LOG: return apply<TENON_OP_LOG>(Constant{});
      case TENON_OP_TANH: return apply<TENON_OP_TANH>(Constant{});
      case TENON_OP_SIGMOID: return apply<TENON_OP_SIGMOID>(Constant{});
      case TENON_OP_SILU: return apply<TENON_OP_SILU>(Constant{});
      case TENON_OP_GELU: return apply<TENON_OP_GELU>(Constant{});
      default: return apply_rare(instruction.opcode, instruction.a);
    }
  }

  // Sets each value to function(itself, its match in quad_of(q)).
  template <class QuadOf, class Function>
  __device__ void update(QuadOf quad_of, Function function) {
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const Quad<T> others = quad_of(q);
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        accumulator_.quads[q][i] = function(accumulator_.quads[q][i], others[i]);
      }
    }
  }

  template <tenon_opcode kOpcode, class Source>
  __device__ void apply(const Source& source) {
    // In 64 bits, a division or a function of <math.h> is too long to inline for each element.
    constexpr bool kIsShort =
        std::is_same_v<T, float> || (kOpcode <= TENON_OP_MAX && kOpcode != TENON_OP_DIV);
    const auto evaluate = [](T a, T b) -> T {
      if (backend::is_comparison(kOpcode)) return backend::compare(kOpcode, a, b);
      return kIsShort ? backend::evaluate(kOpcode, a, b) : evaluate_one(kOpcode, a, b);
    };
    update([&](int q) { return source.quad(q); }, evaluate);
  }

  template <tenon_opcode kOpcode>
  __device__ void apply_with(int source) {
    if (source < QuadInstruction::kFirstConstant) return apply<kOpcode>(slot(source));
    apply<kOpcode>(constant(source));
  }

  __device__ void apply_rare(tenon_opcode opcode, int source) {
    update([&](int q) { return quad_of(source, q); },
           [&](T a, T b) { return evaluate_one(opcode, a, b); });
  }

  __device__ void save(const Slot& to) const {
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      to.quad(q) = accumulator_.quads[q];
    }
  }

  __device__ void recall(int source) {
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      accumulator_.quads[q] = quad_of(source, q);
    }
  }

  __device__ void select(int if_true, int if_false) {
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const Quad<T> chosen = quad_of(if_true, q), otherwise = quad_of(if_false, q);
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        T& value = accumulator_.quads[q][i];
        value = value != 0 ? chosen[i] : otherwise[i];
      }
    }
  }

  __device__ void narrow(tenon_dtype dtype) {
    with_stored_type<T>(dtype, [&](auto type) {
#pragma unroll
      for (int i = 0; i < kQuads * kQuad; ++i) {
        accumulator_[i] = static_cast<T>(static_cast<decltype(type)>(accumulator_[i]));
      }
    });
  }

  const QuadBytecode& bytecode_;
  const Share& share_;
  Values accumulator_{};
};

}  // namespace tenon::cuda
