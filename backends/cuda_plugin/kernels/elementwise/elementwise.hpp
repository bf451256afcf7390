// Interpreters for elementwise programs, and a kernel for the commonest that needs none.
#pragma once

#include "backends/cuda_plugin/kernels/elementwise/quad_bytecode.hpp"
#include "backends/cuda_plugin/kernels/elementwise/scalar_bytecode.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kMostInterpreterThreads = 128;

// For any program. A thread takes one element, and a slot holds 64 bits.
struct ScalarInterpreterParams {
  int instruction_count;
  Indexer<TENON_MAX_OPERANDS> elements;
  Elements operands[TENON_MAX_OPERANDS];
  ScalarInstruction instructions[TENON_MAX_INSTRUCTIONS];
};

Kernel interpret_scalars_kernel();

// Counts elements in row-major order. Element n lies at n * step, plus the distance of each jump
// for every whole period in n. The terms may wrap, but their sum fits an int.
struct FlatOperand : Elements {
  enum class Access : std::uint8_t {
    kQuads,     // The elements of a quad are one aligned access.
    kRepeated,  // They are all the same.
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

// A warp takes a stretch of elements, in which its threads take quads in turn.
struct QuadInterpreterParams {
  int count;
  int lead;  // How far ahead the cache is asked for elements.
  // Where an output cannot be stored in quads, they take single elements in turn instead.
  bool is_interleaved;
  FlatOperand operands[TENON_MAX_OPERANDS];
  QuadBytecode bytecode;
};

// For programs of bools and one other type: float32, float64 or int64. A thread takes one quad, or
// as many as fill this.
inline constexpr int kMostSlotBytes = 64;
Kernel interpret_quads_kernel(tenon_dtype type, int quads_per_thread);

// Rows of floats, in whole and aligned quads.
struct SimpleOperand : Elements {
  std::int64_t pitch;
};

// y is one opcode of a and b, or else TENON_OP_LOAD and a itself.
struct SimpleParams {
  SimpleOperand a, b, y;
  tenon_opcode opcode;
  int quads;
  FastDivmod<int> row_quads;
};

inline constexpr int kSimpleThreads = 128;
inline constexpr int kSimpleQuadsPerThread = 4;
bool is_simple_opcode(tenon_opcode opcode);
Kernel simple_kernel();

}  // namespace tenon::cuda
