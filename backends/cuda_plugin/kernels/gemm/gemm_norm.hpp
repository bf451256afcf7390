// The tiles, parameters and launch of the fused GEMM and normalisation in gemm_norm.cu.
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
  // The columns of one TMA load and of one wgmma, neither of which can exceed 256.
  TENON_HOST_DEVICE constexpr int part_columns() const {
    return columns > 256 ? columns / 2 : columns;
  }
};

inline constexpr GemmNormTile kGemmNormTiles[] = {{128, 6}, {192, 5}, {256, 4}, {384, 3}};
inline constexpr int kGemmNormTileCount = sizeof kGemmNormTiles / sizeof kGemmNormTiles[0];

struct GemmNormParams {
  CUtensorMap a, b, residual, y;
  FastDivmod<int> blocks;  // The blocks in a cluster.
  int row_tiles;
  int k_tiles;
  Quads bias, scale, shift;
  bool has_residual;
  bool reverses_rows;
  bool center;
  float epsilon;
};

Kernel gemm_norm_kernel(tenon_dtype dtype, int tile);

// Appends one kernel for the GEMM and the normalisation `next`, if `next` works in place on the
// GEMM's rows and one kernel is faster than two. The factors must be aligned. `microseconds` is the
// estimate for the GEMM alone.
bool try_to_add_gemm_norm(const GpuInfo& gpu, const GemmParams& gemm, double microseconds,
                          const tenon_node& next, CommandList& commands);

}  // namespace tenon::cuda
