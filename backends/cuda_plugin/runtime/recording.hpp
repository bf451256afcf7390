// The commands of a list of nodes, and the CUDA graph of them.
#pragma once

#include <cstddef>
#include <vector>

#include "backends/cuda_plugin/runtime/launcher.hpp"

namespace tenon::cuda {

struct BuiltGraph {
  Owned<CUgraph> graph;
  std::vector<CUgraphNode> kernel_nodes;  // For each command; null unless it is a kernel.
  std::vector<CUgraphNode> leaves;        // Those that no other node follows.
};

class Recording {
 public:
  // Takes the nodes from `first` on. The earlier ones must have finished before it runs.
  Recording(const GpuInfo& gpu, KernelCache& cache, Nodes nodes, std::size_t first = 0);

  const CommandList& commands() const { return commands_; }

  // Whether the driver can be asked to update a graph of `other` into a graph of this.
  bool can_replace(const Recording& other) const;

  BuiltGraph build(Launcher& launcher, Fault* fault) const;

 private:
  void chain_unless_wide();
  LaunchMode mode_of(std::size_t command) const;

  // Notes the nodes in `built`. add(command, nodes before it) adds one, and gives those that end
  // it.
  template <class Add>
  void add_commands(BuiltGraph& built, Add add) const;

  CommandList commands_;
  std::vector<std::vector<std::size_t>> dependencies_;  // The earlier commands that each one needs.
};

}  // namespace tenon::cuda
