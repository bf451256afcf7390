// One block of memory for all of a plan's temporaries.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/graph/occupancy.hpp"
#include "core/node/node.hpp"

namespace tenon::core {

struct Placement {
  std::vector<std::uint64_t> offsets;  // For each block.
  std::uint64_t bytes = 0;             // Of the whole arena.
};

// Gives each block an aligned offset. Two overlap only if no level lies within the lives of both.
Placement place_blocks(std::span<const std::uint64_t> bytes, std::span<const Lifetime> lifetimes);

// Turns the temporaries into views of one storage, which has no memory yet.
std::shared_ptr<Storage> place_in_arena(std::vector<Node>& nodes,
                                        const std::vector<std::size_t>& levels, Device& device);

}  // namespace tenon::core
