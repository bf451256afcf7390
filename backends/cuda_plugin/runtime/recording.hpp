// The commands of a list of nodes, and their capture as a CUDA graph.
#pragma once

#include <cstddef>
#include <vector>

#include "backends/cuda_plugin/runtime/launcher.hpp"

namespace tenon::cuda {

struct CapturedGraph {
  Owned<CUgraph> graph;
  std::vector<CUgraphNode> kernel_nodes;  // For each command; null unless it is a kernel.
};

class Recording {
 public:
  // Takes the nodes from `first` on. The earlier ones must have finished before it runs.
  Recording(const GpuInfo& gpu, KernelCache& cache, Nodes nodes, std::size_t first = 0);

  const CommandList& commands() const { return commands_; }

  // Whether the driver can be asked to update a graph of `other` into a graph of this.
  bool can_replace(const Recording& other) const;

  CapturedGraph capture(Launcher& launcher, Fault* fault) const;

  // Adds the commands to a stream that is capturing, and returns the node of each kernel.
  std::vector<CUgraphNode> issue(Launcher& launcher, CUstream stream, Fault* fault) const;
  // Whether all the work ends with the last command, and the next kernel may overlap that.
  bool ends_in_one_kernel() const;

 private:
  void chain_unless_wide();

  CommandList commands_;
  std::vector<std::vector<std::size_t>> dependencies_;  // The earlier commands that each one needs.
};

}  // namespace tenon::cuda
