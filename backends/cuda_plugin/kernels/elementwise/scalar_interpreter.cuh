// The scalar interpreter, which runs an elementwise program with values of any type for one
// element. Its own kernel, the bundle kernel and that for reductions of programs share it.
#pragma once

#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/elements.cuh"
#include "backends/cuda_plugin/kernels/elementwise/scalar_bytecode.hpp"

namespace tenon::cuda {

template <class T>
__device__ T value_of(uint64_t bits) {
  if constexpr (std::is_same_v<T, float>) {
    return __uint_as_float(bits);
  } else if constexpr (std::is_same_v<T, double>) {
    return __longlong_as_double(bits);
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
__device__ uint64_t bits_of(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return __float_as_uint(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return __double_as_longlong(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

template <class Function>
__device__ uint64_t with_type(tenon_dtype type, Function function) {
  if (type == TENON_FLOAT64) return function(double{});
  if (type == TENON_FLOAT32) return function(float{});
  if (type == TENON_INT64) return function(int64_t{});
  return type == TENON_BOOL ? function(bool{}) : function(uint64_t{});
}

// Executes an instruction whose first argument is a T or, for a load, whose result is.
template <class T, class Place>
__device__ uint64_t execute(const ScalarInstruction& instruction, uint64_t first, uint64_t second,
                            const Place& place) {
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint64_t, T>;
  const T a = value_of<T>(first);
  const T b = value_of<T>(second);
  if (instruction.opcode >= TENON_OP_NEG)
    return bits_of(backend::evaluate(instruction.opcode, a, b));
  switch (instruction.opcode) {
    case TENON_OP_LOAD:
      return bits_of(
          load<Stored>(place.operand(instruction.operand), place.offset(instruction.operand)));
    case TENON_OP_STORE:
      store<Stored>(place.operand(instruction.operand), place.offset(instruction.operand), a);
      return 0;
    case TENON_OP_NARROW: return bits_of(backend::narrow(a, instruction.operand));
    case TENON_OP_CAST:
      return with_type(instruction.type,
                       [&](auto to) { return bits_of(backend::cast<decltype(to)>(a)); });
    default: return backend::compare(instruction.opcode, a, b);
  }
}

// Loads 4 or 8 bytes, or nothing if `bytes` is 0. Predicates let several loads overlap where
// branches would not.
__device__ inline uint64_t load_bits(const void* from, int bytes) {
  uint32_t low = 0;
  uint32_t high = 0;
  asm volatile(
      "{ .reg .pred has_low, has_high; setp.ge.s32 has_low, %3, 4; setp.ge.s32 has_high, %3, 8;"
      "  @has_low ld.global.u32 %0, [%2]; @has_high ld.global.u32 %1, [%2 + 4]; }"
      : "+r"(low), "+r"(high)
      : "l"(from), "r"(bytes)
      : "memory");
  return uint64_t{high} << 32 | low;
}

__device__ inline void store_bits(void* to, int bytes, uint64_t bits) {
  if (bytes == sizeof(uint32_t)) *static_cast<uint32_t*>(to) = bits;
  if (bytes == sizeof(uint64_t)) *static_cast<uint64_t*>(to) = bits;
}

template <class T>
__device__ uint64_t float_arithmetic(tenon_opcode opcode, uint64_t first, uint64_t second) {
  const T a = value_of<T>(first);
  const T b = value_of<T>(second);
  const T sum = a + (opcode == TENON_OP_SUB ? -b : b);
  const T product = a * b;
  const uint64_t is_less = a < b;
  return opcode == TENON_OP_LESS ? is_less : bits_of(opcode == TENON_OP_MUL ? product : sum);
}

// Executes an instruction marked is_arithmetic. It computes every candidate, so as to pick one
// without a branch.
__device__ inline uint64_t branchless_arithmetic(const ScalarInstruction& instruction, uint64_t a,
                                                 uint64_t b, uint64_t c) {
  const uint64_t narrow = float_arithmetic<float>(instruction.opcode, a, b);
  const uint64_t wide = float_arithmetic<double>(instruction.opcode, a, b);
  const uint64_t selected = a != 0 ? b : c;
  uint64_t result = instruction.argument_type == TENON_FLOAT32 ? narrow : wide;
  result = instruction.opcode == TENON_OP_SELECT ? selected : result;
  return instruction.opcode == TENON_OP_CONSTANT ? instruction.constant : result;
}

// The element that a load or store moves without converting it.
struct Move {
  Move() = default;

  template <class Place>
  __device__ Move(const ScalarInstruction& instruction, const Place& place)
      : address(static_cast<char*>(place.operand(instruction.operand).data) +
                place.offset(instruction.operand) * instruction.moved_bytes),
        bytes(instruction.moved_bytes) {}

  void* address = nullptr;
  int bytes = 0;
};

// One thread's run of a program. `Place` has operand(i), and the thread's offset(i) in it.
template <class Place>
class ScalarInterpreter {
 public:
  // Touches no operand's data, so it can run before grid_dependency_sync.
  __device__ ScalarInterpreter(const ScalarInstruction* instructions, int count, const Place& place)
      : place_(place), next_(instructions), last_(instructions + count - 1) {
#pragma unroll
    for (Move& load : early_loads_) {
      if (next_->opcode != TENON_OP_LOAD || next_->moved_bytes == 0) break;
      load = Move(*next_++, place);
    }
    last_store_ = Move(*last_, place);
    stored_slot_ = last_->arguments[0];
  }

  // `slots` is shared memory for the whole block.
  __device__ void run(uint64_t* slots) {
    store_bits(last_store_.address, last_store_.bytes, evaluate(slots));
  }

  // Runs all but a last store that converts nothing, and returns the bits which that would store.
  __device__ uint64_t evaluate(uint64_t* slots) {
    const auto slot = [&](int number) -> uint64_t& {
      return slots[number * blockDim.x + threadIdx.x];
    };
    uint64_t loaded[kEarlyLoads];
#pragma unroll
    for (int i = 0; i < kEarlyLoads; ++i) {
      loaded[i] = load_bits(early_loads_[i].address, early_loads_[i].bytes);
    }
#pragma unroll
    for (int i = 0; i < kEarlyLoads; ++i) {
      slot(i) = loaded[i];
    }

    const ScalarInstruction* const end = last_store_.bytes == 0 ? last_ + 1 : last_;
#pragma unroll 1
    for (; next_ != end; ++next_) {
      const ScalarInstruction& instruction = *next_;
      const uint64_t a = slot(instruction.arguments[0]);
      const uint64_t b = slot(instruction.arguments[1]);
      if (instruction.is_arithmetic) {
        slot(instruction.result) =
            branchless_arithmetic(instruction, a, b, slot(instruction.arguments[2]));
        continue;
      }
      const uint64_t result = with_type(
          instruction.opcode == TENON_OP_LOAD ? instruction.type : instruction.argument_type,
          [&](auto type) { return execute<decltype(type)>(instruction, a, b, place_); });
      if (instruction.opcode != TENON_OP_STORE) slot(instruction.result) = result;
    }
    return slot(stored_slot_);
  }

 private:
  const Place& place_;
  const ScalarInstruction* next_;
  const ScalarInstruction* last_;
  Move early_loads_[kEarlyLoads];
  Move last_store_;
  int stored_slot_;
};

}  // namespace tenon::cuda
