// One block of memory for all of a plan's temporaries.
#pragma once

#include <memory>
#include <vector>

#include "core/node/node.hpp"

namespace tenon::core {

// Allocates the block, and turns the temporaries into views of it. Two share memory only if no
// level lies within the lives of both.
std::shared_ptr<Storage> place_in_arena(std::vector<Node>& nodes,
                                        const std::vector<std::size_t>& levels, Device& device);

}  // namespace tenon::core
