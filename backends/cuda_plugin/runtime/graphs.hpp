// Making CUDA graphs by capturing a private stream.
#pragma once

#include <functional>
#include <vector>

#include "backends/cuda_plugin/runtime/driver.hpp"

namespace tenon::cuda {

// `issue` puts the work on the stream that it is given, and may be called more than once. Its
// kernels must be loaded already.
Owned<CUgraph> capture_graph(const std::function<void(CUstream)>& issue);

Owned<CUgraph> create_graph();

// The graph that a stream is capturing, which stays the capture's.
CUgraph captured_graph(CUstream stream);

// The graph nodes that the next command in a capturing stream would follow.
std::vector<CUgraphNode> frontier(CUstream stream);
void set_frontier(CUstream stream, std::vector<CUgraphNode> nodes);

Owned<CUgraphExec> instantiate(const Owned<CUgraph>& graph);

}  // namespace tenon::cuda
