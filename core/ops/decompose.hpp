// Fused nodes spelt out in simpler ones, for backends that decline them.
#pragma once

#include "core/node/node.hpp"

namespace tenon::core {

// An epilogue's activation, as ops of its own.
Tensor activate(const Tensor& x, const tenon_epilogue& epilogue);

// Dispatches nodes that together do the same, or none if there is nothing simpler.
void decompose(const Node& node);

}  // namespace tenon::core
