// Weighted sums of pixels at positions that are data: see TENON_NODE_WEIGHTED_GATHER in
// <tenon/plugin/node.h>.
#pragma once

#include <string_view>
#include <vector>

#include "core/node/node.hpp"

namespace tenon::core {

// The taps along one dimension of space. Both tensors have the rank of [taps, batch, positions...],
// and broadcast to it.
struct Taps {
  Tensor indices;  // int32. A tap that lies outside x is left out.
  Tensor weights;  // Of the widened type of x.
};

// Writes y[batch, C, positions...] from x[batch, C, space...], which has taps for each dimension of
// space. Each output is the sum or the maximum of the weighted pixels at all combinations of taps.
void weighted_gather(std::string_view op, Tensor x, std::vector<Taps> taps, tenon_combiner combiner,
                     const Tensor& y);

// The same work in gathers, for a backend that declines the node.
void spell_weighted_gather(const Node& node, const tenon_weighted_gather_params& params);

}  // namespace tenon::core
