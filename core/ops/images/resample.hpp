// Separable resampling by tables of taps: see TENON_NODE_RESAMPLE in <tenon/plugin/node.h>.
#pragma once

#include <string_view>
#include <vector>

#include "core/node/node.hpp"

namespace tenon::core {

// Along `dim`, output o is the sum over t of weights[t, o] times the element at first[o] + t, or at
// the nearest end if that lies outside. A tap whose weight is zero is left out.
struct AxisTaps {
  int dim;
  Tensor first;    // int64[outputs]
  Tensor weights;  // Floats [taps, outputs]; or undefined, to pick the element at `first`.
};

// The axes are in rising order, and all or none have weights. With weights, x is of floats or of
// uint8, which is rounded to nearest even and saturated. The result has x's type.
Tensor resample(std::string_view op, const Tensor& x, std::vector<AxisTaps> axes);

// The same work in gathers, for a backend that declines the node.
void spell_resample(const Node& node);

}  // namespace tenon::core
