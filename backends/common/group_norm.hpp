// The operands of a group normalisation, and the two layouts that its kernels take.
#pragma once

#include <cstdint>

#include <tenon/plugin.h>

#include "backends/common/operands.hpp"

namespace tenon::backend {

// The inputs after x, in the order in which they are applied.
enum GroupTerm { kGroupWeight, kGroupBias, kGroupScale, kGroupShift, kGroupTermCount };

inline const tenon_operand& group_term(const tenon_node& node, int term) {
  return node.inputs[1 + term];
}

// What stands for a term that is left out. Adding minus zero changes no number, not even a zero.
TENON_HOST_DEVICE constexpr float neutral_group_term(int term) {
  return term == kGroupWeight || term == kGroupScale ? 1.0F : -0.0F;
}

inline Dimensions<1> merged_space(const tenon_operand& image) {
  return merge_dimensions({&image}, 2, image.rank);
}

// Whether each image of [N, C, space...] is a matrix with a contiguous row for each pixel.
inline bool has_pixel_rows(const tenon_operand& image) {
  return has_unit_stride(image, 1) && merged_space(image).rank == 1;
}

// Whether the node's kernel should take the channels as the innermost dimension. If not, it takes
// x and y row-major. A single channel is both, and its long rows suit vectors better.
inline bool prefers_pixel_rows(const tenon_node& node) {
  const tenon_operand& x = node.inputs[0];
  return x.shape[1] > 1 && (has_pixel_rows(x) || has_pixel_rows(node.outputs[0]));
}

inline void want_group_layout(const tenon_node& node, tenon_needs& needs, bool as_pixel_rows) {
  const auto want = [&](const tenon_operand& image, tenon_operand_needs& wish) {
    if (!as_pixel_rows) return want_row_major(image, wish);
    if (!has_pixel_rows(image)) want_channels_last(image, wish);
  };
  want(node.inputs[0], needs.inputs[0]);
  want(node.outputs[0], needs.outputs[0]);
}

}  // namespace tenon::backend
