// From a node to the family of kernels that runs it.
#pragma once

#include <tenon/plugin.h>

#include "backends/cuda_plugin/kernels/plan.hpp"

namespace tenon::cuda {

// False declines the node.
bool query_node(const Card& card, const tenon_node& node, tenon_needs& needs);

// Appends at least one command for a node that was accepted.
void plan_node(const Card& card, const tenon_node& node, Plan& plan);

// The same for nodes[first] of a graph, and for any after it that share its kernel. Gives how many
// it took.
std::size_t plan_nodes(const Card& card, Nodes nodes, std::size_t first, Plan& plan);

}  // namespace tenon::cuda
