// A streamed product that also normalises the rows of its result. A cluster takes whole rows, one
// tile to each block, and the blocks tell each other the moments of their parts.
#pragma once

#include "backends/cuda_plugin/kernels/product/streamed.hpp"

namespace tenon::cuda {

inline constexpr int kMostNormalizedBlocks = 4;

struct NormalizedTile {
  int columns;
  int stages;

  TENON_HOST_DEVICE constexpr int stage_bytes() const {
    return (kStreamedRows + columns) * kLineBytes;
  }
  // Of one load, and of one instruction.
  TENON_HOST_DEVICE constexpr int part_columns() const {
    return columns > 256 ? columns / 2 : columns;
  }
};

inline constexpr NormalizedTile kNormalizedTiles[] = {{128, 6}, {192, 5}, {256, 4}, {384, 3}};
inline constexpr int kNormalizedTileCount = sizeof kNormalizedTiles / sizeof kNormalizedTiles[0];

struct NormalizedParams {
  CUtensorMap a, b, residual, y;
  Divisor<int> blocks;  // Of a cluster.
  int row_tiles;
  int lines;
  Quads bias, scale, shift;
  bool has_residual;
  bool goes_back;
  bool center;
  float epsilon;
};

Kernel normalized_kernel(tenon_dtype dtype, int tile);

// Adds the product, whose factors are aligned, together with the normalisation `next` if that takes
// its rows in place, and if one kernel is faster than two. The product alone would take
// `microseconds`.
bool try_to_add_normalized(const Card& card, const ProductParams& product, double microseconds,
                           const tenon_node& next, CommandList& commands);

}  // namespace tenon::cuda
