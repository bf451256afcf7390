// A bundle is a horizontal fusion: one kernel that does the work of several small nodes, which
// would each take longer to launch than to run. Each node is a task. Tasks that depend on each
// other share a block, and the others run side by side.
#pragma once

#include "backends/cuda_plugin/kernels/elementwise/scalar_bytecode.hpp"
#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kBundleThreads = 512;
inline constexpr int kMostTaskRank = 4;
inline constexpr int kMostTaskSlots = 11;  // Interpreter slots that an elementwise task may use.
inline constexpr int kMostTermsPerThread = 32;

// The comments list each kind's operands. The last three kinds are sums in float32 or float64: for
// each output they add up `length` terms, and then up to two further operands.
enum class TaskKind : std::uint8_t {
  kElementwise,  // (inputs..., outputs...)
  kGather,       // (y, x, indices?), which is a copy without the indices.
  kAppend,       // (y, x, int64 start)
  kReduce,       // (y, x)
  kDot,          // (y, a, b)
  kSearch,  // (y, updates, int64 indices): a scatter-add, in which each output seeks its updates.
};

struct TaskOperand : Elements {
  int strides[kMostTaskRank];  // Along the dimensions of the task's outputs.
};

struct Task {
  TaskKind kind;
  bool is_mean;
  bool waits;  // Whether a barrier must first end the block's earlier tasks.
  int first_block, blocks;
  int first_thread, threads;  // The same in each block, and in whole warps.
  int outputs, outputs_per_block;
  int lane_bits;        // log2 of the threads that share an output.
  int length;           // The terms in a sum, or the size of the axis that is indexed.
  int term_strides[2];  // The strides of operands 1 and 2 along `length`.
  int appended;         // For kAppend, the size of x along the axis. y's stride is term_strides[0].
  FastDivmod<int> positions;  // For kSearch, the size of the outputs' last dimension.
  int first_operand, operand_count;
  int first_instruction, instruction_count;  // Only for kElementwise.
  int rank;
  FastDivmod<int> shape[kMostTaskRank];
  const char* label;  // The node's name, for reporting an index that is out of range.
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
