// A bundle is one kernel that does the work of several small nodes, which would each spend longer
// on starting than on working. Each node is a task. Tasks that need each other share a block, and
// the others run side by side.
#pragma once

#include "backends/cuda_plugin/kernels/elementwise/scalar_bytecode.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kBundleThreads = 512;
inline constexpr int kMostTaskRank = 4;
inline constexpr int kMostTaskSlots = 11;  // For the values of a program.
inline constexpr int kMostTermsPerThread = 32;

// The last three are sums in float32 or float64. For each output they add up `length` terms, and
// then up to two further operands.
enum class TaskKind {
  kElementwise,  // (inputs..., outputs...)
  kGather,       // (y, x, indices?), which is a copy without the indices.
  kReduce,       // (y, x)
  kDot,          // (y, a, b)
  kSearch,       // (y, updates, int64 indices): the updates whose index is the output's position.
};

struct TaskOperand : Elements {
  int strides[kMostTaskRank];  // Over the outputs.
};

struct Task {
  TaskKind kind;
  bool is_mean;
  bool waits;  // For the block's earlier tasks.
  int first_block, blocks;
  int first_thread, threads;  // In each block, and in whole warps.
  int outputs, outputs_per_block;
  int lane_bits;              // Of the threads to an output.
  int length;                 // Of a sum, or of the axis that a gather indexes.
  int term_strides[2];        // Along that length, of operands 1 and 2.
  FastDivmod<int> positions;  // Of a search: the outputs' last dimension, which it indexes.
  int first_operand, operand_count;
  int first_instruction, instruction_count;  // Of a program.
  int rank;
  FastDivmod<int> shape[kMostTaskRank];
  const char* label;  // Of a task that checks indices.
};

struct BundleParams {
  static constexpr int kMostTasks = 12;
  static constexpr int kMostOperands = 36;
  static constexpr int kMostInstructions = 54;

  int task_count;
  Task tasks[kMostTasks];
  TaskOperand operands[kMostOperands];
  ScalarInstruction instructions[kMostInstructions];
};
static_assert(sizeof(BundleParams) + sizeof(void*) <= 4096, "the limit of older drivers");

Kernel bundle_kernel();

}  // namespace tenon::cuda
