// Which nodes can join a bundle, and as what task.
#pragma once

#include <optional>
#include <vector>

#include "backends/cuda_plugin/kernels/bundle/params.hpp"
#include "backends/cuda_plugin/kernels/command_list.hpp"

namespace tenon::cuda {

struct SmallNode {
  Task task;  // Without its place in a bundle.
  std::vector<TaskOperand> operands;
  std::vector<ScalarInstruction> instructions;
};

// Empty unless a task can do the node's work, with at most a block on each multiprocessor.
std::optional<SmallNode> as_small_node(const GpuInfo& gpu, const tenon_node& node);

}  // namespace tenon::cuda
