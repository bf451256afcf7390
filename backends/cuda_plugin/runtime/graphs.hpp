// Making CUDA graphs.
#pragma once

#include <functional>
#include <vector>

#include "backends/cuda_plugin/runtime/driver.hpp"

namespace tenon::cuda {

// Captures a private stream, on which `issue` puts the work. It may be called more than once, and
// its kernels must be loaded already. Use it only for work that cannot be added node by node:
// another thread that waits for the whole GPU meanwhile gets an error, and may crash the driver.
Owned<CUgraph> capture_graph(const std::function<void(CUstream)>& issue);

Owned<CUgraph> create_graph();

inline constexpr bool kHasProgrammaticEdges = CUDA_VERSION >= 12040;

// Lets one kernel node start while the other is still running. It needs kHasProgrammaticEdges.
void add_programmatic_edge(CUgraph graph, CUgraphNode from, CUgraphNode to);

// The graph that a stream is capturing, which stays the capture's.
CUgraph captured_graph(CUstream stream);

// The graph nodes that the next command in a capturing stream would follow.
std::vector<CUgraphNode> frontier(CUstream stream);
void set_frontier(CUstream stream, std::vector<CUgraphNode> nodes);

Owned<CUgraphExec> instantiate(const Owned<CUgraph>& graph);

}  // namespace tenon::cuda
