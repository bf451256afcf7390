// The parameters of the three elementwise kernels: the scalar interpreter, the quad interpreter,
// and the simple kernel, which needs no interpreter.
#pragma once

#include "backends/cuda_plugin/kernels/elementwise/quad_bytecode.hpp"
#include "backends/cuda_plugin/kernels/elementwise/scalar_bytecode.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kMostInterpreterThreads = 128;

// The scalar interpreter takes any program. A thread takes one element, and a slot holds 64 bits.
struct ScalarInterpreterParams {
  int instruction_count;
  Indexer<TENON_MAX_OPERANDS> elements;
  Elements operands[TENON_MAX_OPERANDS];
  ScalarInstruction instructions[TENON_MAX_INSTRUCTIONS];
};

Kernel interpret_scalars_kernel();

// An operand addressed by the row-major number of an element. Element n lies at n * step, plus the
// distance of each jump for every whole period in n. The terms may wrap, but their sum fits an int.
struct FlatOperand : Elements {
  enum class Access : std::uint8_t {
    kQuads,     // The elements of a quad are one aligned access.
    kRepeated,  // The elements of a quad are all the same one.
    kEach
  };

  struct Jump {
    FastDivmod<int> period;
    std::uint32_t distance;
  };

  Access access;
  std::uint32_t step;
  int jump_count;
  Jump jumps[TENON_MAX_RANK - 1];
};

// In the quad interpreter a warp takes a contiguous range of elements, and deals its quads to the
// lanes in turn.
struct QuadInterpreterParams {
  int count;
  int lead;  // The prefetch distance, in elements.
  // Set if an output cannot be stored in quads. The lanes are then dealt single elements, so that
  // stores still coalesce.
  bool is_interleaved;
  FlatOperand operands[TENON_MAX_OPERANDS];
  QuadBytecode bytecode;
};

// The quad interpreter takes programs of bools and one other type: float32, float64 or int64. A
// thread takes one quad, or as many as fill kMostSlotBytes.
inline constexpr int kMostSlotBytes = 64;
Kernel interpret_quads_kernel(tenon_dtype type, int quads_per_thread);

// An operand of the simple kernel: rows of floats, in whole and aligned quads.
struct SimpleOperand : Elements {
  std::int64_t pitch;
};

template <tenon_opcode... kOpcodes>
struct OpcodeSet {
  static bool contains(tenon_opcode opcode) { return ((opcode == kOpcodes) || ...); }
};

using SimpleOpcodes = OpcodeSet<TENON_OP_ADD, TENON_OP_SUB, TENON_OP_MUL, TENON_OP_DIV,
                                TENON_OP_MAX, TENON_OP_MIN, TENON_OP_EXP, TENON_OP_RELU,
                                TENON_OP_TANH, TENON_OP_SIGMOID, TENON_OP_SILU, TENON_OP_GELU>;

// The simple kernel computes y = opcode(a, b). With TENON_OP_LOAD it only converts a.
struct SimpleParams {
  SimpleOperand a, b, y;
  tenon_opcode opcode;
  int quads;
  FastDivmod<int> row_quads;
};

inline constexpr int kSimpleThreads = 128;
inline constexpr int kSimpleQuadsPerThread = 4;
Kernel simple_kernel();

}  // namespace tenon::cuda
