// One block of memory for all of a plan's temporaries.
#pragma once

#include <memory>
#include <vector>

#include "core/node/node.hpp"

namespace tenon::core {

// The bytes that a block takes in an arena, with the padding that aligns the next.
std::uint64_t padded_for_arena(std::uint64_t bytes);

// Turns the temporaries into views of one storage, which has no memory yet. Two overlap only if no
// level lies within the lives of both.
std::shared_ptr<Storage> place_in_arena(std::vector<Node>& nodes,
                                        const std::vector<std::size_t>& levels, Device& device);

}  // namespace tenon::core
