// The terms in which the kernels for a product are compared.
#pragma once

#include "backends/cuda_plugin/kernels/command_list.hpp"

namespace tenon::cuda {

// What tiles cost on one of Hopper's multiprocessors, in microseconds.
struct Cost {
  double first;  // For the loads before, and the epilogue after, the first tile.
  double later;  // The same for each further one, which partly overlaps its neighbours.
  double per_line;

  double of(std::int64_t tiles, int lines) const {
    return first + later * (tiles - 1) + per_line * tiles * lines;
  }
};

// A cluster must lie within one group of about this many multiprocessors, which come in pairs.
inline constexpr int kGroupSize = 16;

// How many blocks surely run at once, in clusters of this size and each on a multiprocessor of its
// own. Some groups are smaller, differently on each card.
inline int blocks_at_once(const Card& card, int cluster_size) {
  const int share = cluster_size <= 2
                        ? kGroupSize
                        : std::min(kGroupSize / cluster_size * cluster_size, kGroupSize - 2);
  return std::max(card.multiprocessors * share / kGroupSize / cluster_size, 1) * cluster_size;
}

}  // namespace tenon::cuda
