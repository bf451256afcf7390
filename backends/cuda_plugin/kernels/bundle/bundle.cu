// The bundle kernel: a horizontal fusion of up to 12 small nodes of a graph, each of which needs at
// most one block for each multiprocessor.
//
// Every block walks the list of tasks and runs those assigned to it. A thread takes one output of
// an elementwise task, a gather or an append, and a power of two of threads share each output of a
// sum.
#include "backends/cuda_plugin/kernels/bundle/place.cuh"
#include "backends/cuda_plugin/kernels/bundle/sums.cuh"
#include "backends/cuda_plugin/kernels/elementwise/scalar_interpreter.cuh"
#include "backends/cuda_plugin/kernels/fault.hpp"

namespace tenon::cuda {
namespace {

__device__ void run_elementwise(const Task& task, const ScalarInstruction* instructions,
                                const Place& place) {
  __shared__ uint64_t slots[kMostTaskSlots * kBundleThreads];
  ScalarInterpreter interpreter(instructions + task.first_instruction, task.instruction_count,
                                place);
  wait_for_dependencies(task);
  if (place.exists()) interpreter.run(slots);
}

// Copies an element of operand 1 to operand 0, each at a distance from the thread's own place. If
// the source is not valid it writes zero.
__device__ void move_element(const Place& place, int64_t to, int64_t from, bool is_valid) {
  const auto move = [&](auto word) {
    using Word = decltype(word);
    place.address<Word>(0)[to] = is_valid ? place.address<Word>(1)[from] : 0;
  };
  switch (place.operand(0).dtype) {
    case TENON_FLOAT64:
    case TENON_INT64:
    case TENON_UINT64: return move(uint64_t{});
    case TENON_FLOAT32:
    case TENON_INT32:
    case TENON_UINT32: return move(uint32_t{});
    case TENON_BOOL:
    case TENON_INT8:
    case TENON_UINT8: return move(std::uint8_t{});
    default: return move(std::uint16_t{});
  }
}

__device__ void run_gather(const Task& task, const Place& place, Fault* fault) {
  wait_for_dependencies(task);
  if (!place.exists()) return;
  int64_t position = 0;
  if (task.operand_count > 2) {
    position = checked_position(load_index(place.operand(2), place.offset(2)), task.length,
                                task.label, fault);
  }
  move_element(place, 0, position * task.term_strides[0], position >= 0);
}

__device__ void run_append(const Task& task, const Place& place, Fault* fault) {
  wait_for_dependencies(task);
  if (!place.exists()) return;
  const int64_t start = checked_start(element<int64_t>(place.operand(2), 0), task.appended,
                                      task.length, task.label, fault);
  if (start >= 0) move_element(place, start * task.term_strides[0], 0, true);
}

__global__ void __launch_bounds__(kBundleThreads, 2)
    run_bundle(const __grid_constant__ BundleParams p, Fault* fault) {
#pragma unroll 1
  for (int i = 0; i < p.task_count; ++i) {
    const Task& task = p.tasks[i];
    if (blockIdx.x - task.first_block >= task.blocks) continue;
    if (threadIdx.x - task.first_thread >= task.threads) {
      wait_for_dependencies(task);
      continue;
    }
    const Place place(p, task);
    if (task.kind == TaskKind::kElementwise) {
      run_elementwise(task, p.instructions, place);
    } else if (task.kind == TaskKind::kGather) {
      run_gather(task, place, fault);
    } else if (task.kind == TaskKind::kAppend) {
      run_append(task, place, fault);
    } else if (place.operand(0).dtype == TENON_FLOAT64) {
      run_sum<double>(task, place, fault);
    } else {
      run_sum<float>(task, place, fault);
    }
    if (task.blocks > 1) return;
  }
}

}  // namespace

Kernel bundle_kernel() {
  return address_of(run_bundle);
}

}  // namespace tenon::cuda
