// The dimensions of all of a node's operands together, for nodes that run an elementwise program.
#pragma once

#include <algorithm>

#include <tenon/plugin.h>

#include "backends/common/operands.hpp"

namespace tenon::backend {

// Counts through the inputs and then the outputs.
inline const tenon_operand& operand_at(const tenon_node& node, int i) {
  return i < node.input_count ? node.inputs[i] : node.outputs[i - node.input_count];
}

// The dimensions [first, last), merged. An operand that lacks them has zero strides, as have those
// past the node's last.
inline Dimensions<TENON_MAX_OPERANDS> node_dimensions(const tenon_node& node, int first, int last) {
  static constexpr tenon_operand kAbsent{};
  const tenon_operand* all[TENON_MAX_OPERANDS];
  std::ranges::fill(all, &kAbsent);
  for (int i = 0; i < node.input_count + node.output_count; ++i) {
    if (operand_at(node, i).rank >= last) all[i] = &operand_at(node, i);
  }
  return merge_dimensions(all, first, last);
}

}  // namespace tenon::backend
