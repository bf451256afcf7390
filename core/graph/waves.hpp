// An order for a plan's steps that lets a backend run the small ones side by side.
#pragma once

#include <cstddef>
#include <vector>

#include "core/node/node.hpp"

namespace tenon::core {

// Sorts the steps into waves, of which each needs only the waves before it. Gives the number of
// each step's wave.
std::vector<std::size_t> sort_into_waves(std::vector<Node>& steps);

}  // namespace tenon::core
