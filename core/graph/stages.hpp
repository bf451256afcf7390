// Cutting a recording at the ends of its loops, so that the optimiser sees only straight code.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/node/recording.hpp"

namespace tenon::core {

// Closes a loop: the stages from `start` up to the one that holds this run `count` times.
struct BackEdge {
  std::size_t start;
  Size count;
};

struct Stage {
  std::vector<Node> nodes;
  std::optional<BackEdge> back_edge;
};

// A stage for the nodes between each two neighbouring positions, which begin at 0 and never fall.
// Each stage can be optimised alone, as a capture of its own would be. What passes between stages
// is made persistent, except that a stage gets a copy of the nodes behind the constants it reads.
std::vector<Stage> split_at(const std::vector<Node>& nodes, std::span<const std::size_t> positions);

// The same at the ends of the recording's counted loops.
std::vector<Stage> split_into_stages(Recording recording);

}  // namespace tenon::core
