#pragma once

#include <vector>

#include "core/node/node.hpp"

namespace tenon::core {

// Runs every pass, and computes the constants. The nodes that are left are all on the device, and
// are ready to launch once their temporaries have memory.
std::vector<Node> optimize(Device& device, std::vector<Node> recorded);

}  // namespace tenon::core
