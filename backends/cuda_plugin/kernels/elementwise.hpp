// An interpreter for elementwise programs. Each thread keeps its live values in shared memory, and
// spreads the cost of decoding an instruction over several elements.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"
#include "backends/cuda_plugin/kernels/steps.hpp"

namespace tenon::cuda {

// A thread takes a few quads of one row, so that it works out each operand's offset only once. They
// lie `gap` elements apart, and neighbouring threads take neighbouring quads.
struct ElementwiseParams {
  int step_count;
  int quads_per_thread;
  std::int64_t gap, row_size;
  Indexer<TENON_MAX_OPERANDS> threads;  // Gives the offset of a thread's first element.
  Quads operands[TENON_MAX_OPERANDS];
  Step steps[TENON_MAX_INSTRUCTIONS];
};

// For programs of bools and one other type: float32, float64 or int64.
inline constexpr int kMostSlotBytes = 64;  // Of one thread's quads.
Kernel interpret_quads_kernel(tenon_dtype type);

// For any program. A thread takes one element, and a slot holds 64 bits.
Kernel interpret_any_kernel();

// Rows of floats, in whole and aligned quads.
struct SimpleOperand : Elements {
  std::int64_t pitch;
};

// y is one opcode of a and b, or else TENON_OP_LOAD and a itself.
struct SimpleParams {
  SimpleOperand a, b, y;
  tenon_opcode opcode;
  int quads;
  Divisor<int> row_quads;
};

inline constexpr int kSimpleThreads = 128;
inline constexpr int kSimpleQuadsPerThread = 4;
bool is_simple_opcode(tenon_opcode opcode);
Kernel simple_kernel();

}  // namespace tenon::cuda
