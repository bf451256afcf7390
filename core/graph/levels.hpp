// An order for a plan's nodes that lets a backend run the small ones side by side.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/node/node.hpp"

namespace tenon::core {

// Sorts the nodes into levels, of which each needs only the levels before it. Gives the number of
// each node's level.
std::vector<std::size_t> sort_into_levels(std::vector<Node>& nodes);

// Notes in the nodes, which are in their final order, where each temporary is read for the last
// time.
void mark_last_uses(std::span<Node> nodes);

}  // namespace tenon::core
