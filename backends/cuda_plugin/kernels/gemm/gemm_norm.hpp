// A streamed product that also normalises the rows of its result. A cluster takes whole rows, one
// tile to each block, and the blocks tell each other the moments of their parts.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/persistent.hpp"

namespace tenon::cuda {

inline constexpr int kMostGemmNormBlocks = 4;

struct GemmNormTile {
  int columns;
  int stages;

  TENON_HOST_DEVICE constexpr int stage_bytes() const {
    return (kSpecializedRows + columns) * kKTileBytes;
  }
  // Of one load, and of one instruction.
  TENON_HOST_DEVICE constexpr int part_columns() const {
    return columns > 256 ? columns / 2 : columns;
  }
};

inline constexpr GemmNormTile kGemmNormTiles[] = {{128, 6}, {192, 5}, {256, 4}, {384, 3}};
inline constexpr int kGemmNormTileCount = sizeof kGemmNormTiles / sizeof kGemmNormTiles[0];

struct GemmNormParams {
  CUtensorMap a, b, residual, y;
  FastDivmod<int> blocks;  // Of a cluster.
  int row_tiles;
  int k_tiles;
  Quads bias, scale, shift;
  bool has_residual;
  bool reverses_rows;
  bool center;
  float epsilon;
};

Kernel gemm_norm_kernel(tenon_dtype dtype, int tile);

// Adds the product, whose factors are aligned, together with the normalisation `next` if that takes
// its rows in place, and if one kernel is faster than two. The product alone would take
// `microseconds`.
bool try_to_add_gemm_norm(const GpuInfo& gpu, const GemmParams& gemm, double microseconds,
                          const tenon_node& next, CommandList& commands);

}  // namespace tenon::cuda
