// From a node to the family of kernels that runs it.
#pragma once

#include <tenon/plugin.h>

#include "backends/cuda_plugin/kernels/command_list.hpp"

namespace tenon::cuda {

// Whether the plugin accepts the node. If so, `needs` says what layouts and workspace it wants.
bool query_node(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs);

// Appends at least one command for a node that was accepted.
void emit_node(const GpuInfo& gpu, const tenon_node& node, CommandList& commands);

// Like emit_node for nodes[first] of a graph, but fuses any following nodes that can share its
// kernel. Returns how many nodes it took.
std::size_t emit_nodes(const GpuInfo& gpu, Nodes nodes, std::size_t first, CommandList& commands);

}  // namespace tenon::cuda
