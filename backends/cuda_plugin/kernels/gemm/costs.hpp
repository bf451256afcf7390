// The terms in which the kernels for a product are compared.
#pragma once

#include "backends/cuda_plugin/kernels/command_list.hpp"

namespace tenon::cuda {

// What tiles cost on one of Hopper's multiprocessors, in microseconds.
struct Cost {
  double first;  // For the loads before, and the epilogue after, the first tile.
  double later;  // The same for each further one, which partly overlaps its neighbours.
  double per_k_tile;

  double of(std::int64_t tiles, int k_tiles) const {
    return first + later * (tiles - 1) + per_k_tile * tiles * k_tiles;
  }
};

// A cluster must lie within one group of about this many multiprocessors, which come in pairs.
inline constexpr int kSmsPerGpc = 16;

// How many blocks surely run at once, in clusters of this size and each on a multiprocessor of its
// own. Some groups are smaller, differently on each card.
inline int blocks_at_once(const GpuInfo& gpu, int cluster_size) {
  const int share = cluster_size <= 2
                        ? kSmsPerGpc
                        : std::min(kSmsPerGpc / cluster_size * cluster_size, kSmsPerGpc - 2);
  return std::max(gpu.multiprocessors * share / kSmsPerGpc / cluster_size, 1) * cluster_size;
}

}  // namespace tenon::cuda
