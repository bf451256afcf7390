// Which output a thread of a bundle works on, and when it may start.
#pragma once

#include "backends/cuda_plugin/kernels/bundle/params.hpp"
#include "backends/cuda_plugin/kernels/elements.cuh"

namespace tenon::cuda {

// The output that a thread works on, and where that lies in each operand.
class Place {
 public:
  __device__ Place(const BundleParams& p, const Task& task)
      : operands_(p.operands + task.first_operand) {
    const int in_block = (threadIdx.x - task.first_thread) >> task.lane_bits;
    output_ = (blockIdx.x - task.first_block) * task.outputs_per_block + in_block;
    exists_ = output_ < task.outputs;
    int rest = output_;
#pragma unroll
    for (int d = kMostTaskRank - 1; d > 0; --d) {
      if (d >= task.rank) continue;
      const auto [outer, coordinate] = task.shape[d].divide(rest);
      coordinates_[d] = coordinate;
      rest = outer;
    }
    coordinates_[0] = rest;
  }

  __device__ bool exists() const {
    return exists_;
  }
  __device__ int output() const {
    return output_;
  }
  __device__ const Elements& operand(int i) const {
    return operands_[i];
  }

  __device__ int64_t offset(int i) const {
    int64_t sum = 0;
#pragma unroll
    for (int d = 0; d < kMostTaskRank; ++d) {
      sum += int64_t{coordinates_[d]} * operands_[i].strides[d];
    }
    return sum;
  }

  template <class Element>
  __device__ Element* address(int i) const {
    return &element<Element>(operands_[i], offset(i));
  }

 private:
  const TaskOperand* operands_;
  int output_;
  bool exists_;
  int coordinates_[kMostTaskRank] = {};
};

// Waits for the previous kernel and, if the task needs them, for the block's earlier tasks. Each
// warp of a block must call this once for each of the block's tasks, though from any call site.
__device__ inline void wait_for_dependencies(const Task& task) {
  grid_dependency_sync();
  if (task.waits) __barrier_sync(0);
}

}  // namespace tenon::cuda
