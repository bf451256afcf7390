// Builds a CUDA graph with conditional nodes, one node after another.
//
// Nothing is captured straight into it. Another thread invalidates a capture by waiting for the
// whole GPU, and a graph with conditional nodes does not survive that. So each stretch of work is
// built apart, and becomes a child graph.
#pragma once

#include <utility>
#include <vector>

#include "backends/cuda_plugin/runtime/driver.hpp"

namespace tenon::cuda {

// Whether both the toolkit of this build and the driver have them.
bool has_conditional_nodes();

class GraphChain {
 public:
  // The graph stays the caller's. The first node to be added follows those of `end`.
  GraphChain(CUcontext context, CUgraph graph, std::vector<CUgraphNode> end = {})
      : context_(context), graph_(graph), end_(std::move(end)) {}

  const std::vector<CUgraphNode>& end() const { return end_; }

  // Adds a copy of it.
  void add_child(const Owned<CUgraph>& child);

  // The value that a later conditional node of this chain tests, and that kernels set.
  cuuint64_t create_handle();
  // Returns the chain of the node's body.
  GraphChain add_conditional(cuuint64_t handle, bool is_loop);

 private:
  CUcontext context_;
  CUgraph graph_;
  std::vector<CUgraphNode> end_;
};

}  // namespace tenon::cuda
