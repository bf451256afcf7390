// Making CUDA graphs by capturing a private stream.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "backends/cuda_plugin/runtime/driver.hpp"

namespace tenon::cuda {

// `issue` puts the work on the stream that it is given, and may be called more than once. Its
// kernels must be loaded already.
Owned<CUgraph> capture_graph(const std::function<void(CUstream)>& issue);

// The graph nodes that the next command in a capturing stream would follow.
std::vector<CUgraphNode> frontier(CUstream stream);
void set_frontier(CUstream stream, std::vector<CUgraphNode> nodes);

// A conditional node in the graph that a stream is capturing. Its handle comes first, since a
// kernel before the node has to set it.
class ConditionalNode {
 public:
  // Whether both the toolkit of this build and the driver have them. Nothing else works without.
  static bool is_available();

  ConditionalNode(CUcontext context, CUstream stream);

  std::uint64_t handle() const { return handle_; }

  // Adds the node to the stream. `issue` puts the body's work on the stream that it is given.
  void add(bool is_loop, const std::function<void(CUstream)>& issue) const;

 private:
  CUcontext context_;
  CUstream stream_;
  CUgraph graph_ = nullptr;
  cuuint64_t handle_ = 0;
};

Owned<CUgraphExec> instantiate(const Owned<CUgraph>& graph);

}  // namespace tenon::cuda
