// Interpreters for elementwise programs, and a kernel for the commonest that needs none.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"
#include "backends/cuda_plugin/kernels/steps.hpp"

namespace tenon::cuda {

inline constexpr int kMostInterpreterThreads = 128;

// A thread takes elements of one row, so that it works out each operand's offset only once. The
// row's threads go along it in turns, in each of which they take neighbouring runs of elements.
struct ElementwiseParams {
  int step_count;
  int run_size;  // A quad or, where that would not be aligned, 1.
  int whole_turns;
  std::int64_t turn_size, last_turn_size;  // In elements. The last may be empty.
  Indexer<TENON_MAX_OPERANDS> threads;     // Gives the offset of a thread's first element.
  Quads operands[TENON_MAX_OPERANDS];
  Step steps[TENON_MAX_INSTRUCTIONS];
};

// For programs of bools and one other type: float32, float64 or int64. A thread takes one quad, or
// as many as fill this.
inline constexpr int kMostSlotBytes = 64;
Kernel interpret_quads_kernel(tenon_dtype type, int quads_per_thread);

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
