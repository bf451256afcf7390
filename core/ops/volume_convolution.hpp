// A convolution in three dimensions as one in two, for backends that decline it.
#pragma once

#include "core/node/node.hpp"

namespace tenon::core {

// Unless the window lies along the depth alone, this holds a copy of x for each of its taps in
// depth.
void spell_volume_convolution(const Node& node, const tenon_convolution_params& params);

}  // namespace tenon::core
