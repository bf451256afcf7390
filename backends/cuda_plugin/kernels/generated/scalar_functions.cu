// Each opcode for each value type, as a device function. This file is compiled to PTX alone, which
// the plugin carries as text for generated kernels to use: see scalar_library.hpp.
//
// The interpreters are built from the same definitions, and neither lets the compiler fuse a
// multiplication with an addition. That is why both give the same bits.
#include <cstdint>
#include <type_traits>
#include <utility>

#include "backends/common/scalar_ops.hpp"

namespace tenon::cuda {

template <int kType>
using Value = std::conditional_t<
    kType == TENON_FLOAT32, float,
    std::conditional_t<
        kType == TENON_FLOAT64, double,
        std::conditional_t<kType == TENON_INT64, std::int64_t,
                           std::conditional_t<kType == TENON_UINT64, std::uint64_t, bool>>>>;

// The functions take their arguments from registers of the code around them, and leave their result
// in one, so that a generator can paste their bodies into a kernel. ptxas would not inline calls. A
// bool is 0 or 1 in a register of 32 bits. The declarations only keep this file valid on its own:
// embed.cmake removes them.
template <class T>
struct Registers {
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

  __device__ static void read(T& a, T& b) {
    Bits first, second;
    if constexpr (sizeof(T) == 8) {
      asm volatile(".reg .b64 first, second;");
      asm volatile("mov.b64 %0, first; mov.b64 %1, second;" : "=l"(first), "=l"(second));
    } else {
      asm volatile(".reg .b32 first, second;");
      asm volatile("mov.b32 %0, first; mov.b32 %1, second;" : "=r"(first), "=r"(second));
    }
    if constexpr (std::is_same_v<T, bool>) {
      a = first != 0;
      b = second != 0;
    } else {
      a = detail::bit_cast<T>(first);
      b = detail::bit_cast<T>(second);
    }
  }

  __device__ static void write(T value) {
    if constexpr (std::is_same_v<T, bool>) {
      Registers<Bits>::write(value);
    } else if constexpr (sizeof(T) == 8) {
      asm volatile(".reg .b64 result;");
      asm volatile("mov.b64 result, %0;" ::"l"(detail::bit_cast<Bits>(value)));
    } else {
      asm volatile(".reg .b32 result;");
      asm volatile("mov.b32 result, %0;" ::"r"(detail::bit_cast<Bits>(value)));
    }
  }
};

// An opcode with one argument ignores the second. Only Turing uses TENON_OP_NARROW, since it has no
// instruction that rounds to bfloat16.
template <int kOpcode, int kResult, int kArgument>
struct Scalar {
  __device__ static Value<kResult> of(Value<kArgument> a, Value<kArgument> b) {
    if (kOpcode == TENON_OP_CAST) return backend::cast<Value<kResult>>(a);
    if (kOpcode == TENON_OP_NARROW) return backend::narrow(a, TENON_BFLOAT16);
    if (backend::is_comparison(kOpcode)) return backend::compare(kOpcode, a, b);
    return backend::evaluate(kOpcode, a, b);
  }

  __device__ static void apply() {
    Value<kArgument> a, b;
    Registers<Value<kArgument>>::read(a, b);
    Registers<Value<kResult>>::write(of(a, b));
  }
};

// The addresses of the functions for the opcodes from kFirst to kLast.
template <int kResult, int kArgument, int kFirst, int kLast = kFirst,
          class = std::make_integer_sequence<int, kLast - kFirst + 1>>
struct Opcodes;

template <int kResult, int kArgument, int kFirst, int kLast, int... kOffsets>
struct Opcodes<kResult, kArgument, kFirst, kLast, std::integer_sequence<int, kOffsets...>> {
  using Function = void (*)();

  Function functions[sizeof...(kOffsets)] = {
      Scalar<kFirst + kOffsets, kResult, kArgument>::apply...};
};

template <int kType>
struct ForAnyType {
  Opcodes<TENON_BOOL, kType, TENON_OP_EQUAL, TENON_OP_LESS_EQUAL> comparisons;
  Opcodes<TENON_BOOL, kType, TENON_OP_CAST> to_bool;
  Opcodes<TENON_INT64, kType, TENON_OP_CAST> to_int64;
  Opcodes<TENON_UINT64, kType, TENON_OP_CAST> to_uint64;
  Opcodes<TENON_FLOAT32, kType, TENON_OP_CAST> to_float32;
  Opcodes<TENON_FLOAT64, kType, TENON_OP_CAST> to_float64;
};

template <int kType>
struct ForIntegers {
  ForAnyType<kType> common;
  Opcodes<kType, kType, TENON_OP_NEG, TENON_OP_MAX> arithmetic;
  Opcodes<kType, kType, TENON_OP_NOT, TENON_OP_SHIFT_RIGHT> bitwise;
};

template <int kType>
struct ForFloats {
  ForAnyType<kType> common;
  Opcodes<kType, kType, TENON_OP_NEG, TENON_OP_MAX> arithmetic;
  Opcodes<kType, kType, TENON_OP_FLOOR, TENON_OP_ATAN2> math;
};

struct AllFunctions {
  ForAnyType<TENON_BOOL> bools;
  Opcodes<TENON_BOOL, TENON_BOOL, TENON_OP_NOT, TENON_OP_XOR> logic;
  ForIntegers<TENON_INT64> int64s;
  ForIntegers<TENON_UINT64> uint64s;
  ForFloats<TENON_FLOAT32> float32s;
  ForFloats<TENON_FLOAT64> float64s;
  Opcodes<TENON_FLOAT32, TENON_FLOAT32, TENON_OP_NARROW> rounding;
};

// Nothing reads this table, but the compiler must keep every function that it points to.
__device__ AllFunctions all_functions;

}  // namespace tenon::cuda
