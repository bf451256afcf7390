// Running a node whose operands have more dimensions than the plugin ABI allows.
#pragma once

#include "core/node/node.hpp"

namespace tenon::core {

// Dispatches nodes that do the same with fewer dimensions. Dispatches nothing if it cannot.
void fold_rank(const Node& node);

}  // namespace tenon::core
