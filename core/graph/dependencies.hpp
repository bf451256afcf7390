#pragma once

#include <cstdint>
#include <vector>

#include "core/node/node.hpp"

namespace tenon::core {

using Dependencies = std::vector<std::int32_t>;

// For each node, the earlier ones that touch the same bytes where either of the two writes them.
// Most that follow from others are left out.
std::vector<Dependencies> find_dependencies(const std::vector<Node>& nodes);

}  // namespace tenon::core
