// The nodes that run an elementwise program, whether they store its values or reduce them.
#pragma once

#include <optional>

#include "core/node/node.hpp"

namespace tenon::core {

// Null for a node of any other kind.
const ElementwiseProgram* program_of(const Node& node);

// Whether the node is a plain reduction that a MapReduce could stand for: one of numbers, that
// gives a value and not a position.
bool reduces_numbers(const Node& node);

// The node itself if it has a program; for a reduction of numbers, a MapReduce that only loads
// them.
std::optional<Node> with_program(const Node& node);

}  // namespace tenon::core
