// The operands of resampling and of weighted gathers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numeric>

#include <tenon/plugin.h>

#include "backends/common/operands.hpp"

namespace tenon::backend {

// Both kinds have two inputs after x for each dimension of space.
inline const tenon_operand& tap_indices(const tenon_node& node, int dimension) {
  return node.inputs[1 + 2 * dimension];
}

inline const tenon_operand& tap_weights(const tenon_node& node, int dimension) {
  return node.inputs[2 + 2 * dimension];
}

inline void want_dense_tables(const tenon_node& node, tenon_needs& needs) {
  for (int i = 1; i < node.input_count; ++i) {
    want_row_major(node.inputs[i], needs.inputs[i]);
  }
}

inline constexpr int kMostGatherDimensions = 3;

// The operands of a weighted gather, in the order of gather_positions(). Tables are in the node's.
enum GatherOperand { kGatherResult, kGatherImage, kGatherTables };
inline constexpr int kGatherOperands = kGatherTables + 2 * kMostGatherDimensions;

// The batch and the positions of a weighted gather, in the order of y's memory.
inline Dimensions<kGatherOperands> gather_positions(const tenon_node& node) {
  const tenon_operand& y = node.outputs[0];
  std::array<int, TENON_MAX_RANK> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::ranges::greater(),
                    [&](int d) { return d < y.rank ? y.strides[d] : 0; });

  Dimensions<kGatherOperands> positions{0, 1, {1}, {}};
  for (const int d : order) {
    if (d == 1 || d >= y.rank || y.shape[d] == 1) continue;
    const int place = positions.rank++;
    positions.shape[place] = y.shape[d];
    positions.count *= y.shape[d];
    positions.strides[kGatherResult][place] = y.strides[d];
    positions.strides[kGatherImage][place] = d == 0 ? node.inputs[0].strides[0] : 0;
    for (int i = 1; i < node.input_count; ++i) {
      positions.strides[kGatherTables + i - 1][place] = node.inputs[i].strides[std::max(d, 1)];
    }
  }
  positions.rank = std::max(positions.rank, 1);
  return positions;
}

// The most taps that one position of a weighted gather has.
inline std::int64_t gather_tap_count(const tenon_node& node) {
  std::int64_t count = 1;
  for (int d = 0; d < node.inputs[0].rank - 2; ++d) {
    count *= tap_indices(node, d).shape[0];
  }
  return count;
}

// A weighted gather is much faster with vectors of channels. This asks for them if y has them
// already, or if each pixel is read at least `least_reads` times, which repays a transposition.
inline void want_channel_vectors(const tenon_node& node, tenon_needs& needs, double least_reads) {
  constexpr std::int64_t kFewestChannels = 8;
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  const double taps = static_cast<double>(gather_tap_count(node)) * element_count(y);
  const bool pays = y.strides[1] == 1 || taps >= least_reads * element_count(x);
  if (x.shape[1] < kFewestChannels || !pays) return;
  if (x.strides[1] != 1) want_channels_last(x, needs.inputs[0]);
  if (y.strides[1] != 1) want_channels_last(y, needs.outputs[0]);
}

inline bool is_known_gather(const tenon_node& node) {
  const tenon_combiner combiner = node.params.weighted_gather->combiner;
  return combiner == TENON_COMBINE_SUM || combiner == TENON_COMBINE_MAX;
}

}  // namespace tenon::backend
