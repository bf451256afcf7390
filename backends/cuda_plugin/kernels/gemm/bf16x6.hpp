// The tiles and parameters of the BF16x6 GEMM in bf16x6.cu, which multiplies float32 factors on
// Hopper's tensor cores, at float32's accuracy.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/tensor_maps.hpp"

namespace tenon::cuda {

// A float32 is the exact sum of this many bfloat16 terms.
inline constexpr int kBf16Terms = 3;

// In a shorter sum, the few roundings of multiply-adds err less than the tensor cores' truncation.
inline constexpr int kLeastBf16x6K = 16;

// A tile's warps are its consumers. Two blocks of 64 rows share a multiprocessor.
inline constexpr Tile kBf16x6Tiles[] = {
    {128, 128, 8, 1, 3}, {128, 64, 8, 1, 6}, {64, 64, 4, 1, 4}, {64, 32, 4, 1, 7}};
inline constexpr int kBf16x6TileCount = sizeof kBf16x6Tiles / sizeof kBf16x6Tiles[0];

// Besides its consumers, a block has a warpgroup that loads and one that splits.
constexpr int bf16x6_threads(const Tile& tile) {
  return tile.threads() + 2 * kWarpgroupThreads;
}

constexpr int bf16x6_blocks_per_sm(const Tile& tile) {
  return tile.threads() == kWarpgroupThreads ? 2 : 1;
}

// The pipeline's stages, the terms of two k-tiles of b, and the finished accumulators.
constexpr int bf16x6_shared_bytes(const Tile& tile) {
  return tile.most_stages * tile.stage_bytes() + kBf16Terms * tile.columns * kKTileBytes +
         tile.rows * tile.acc_pitch() * static_cast<int>(sizeof(float));
}

struct Bf16x6Params {
  FactorMaps factors;  // Only if uses_tma.
  int work_tiles;      // The tiles of all the matrices, times the splits of K.
  bool uses_tma;
  bool is_im2col;
  bool stores_rows;  // Whether TMA can store y: it is float32, in rows of aligned quads.
  TiledParams tiled;
};

Kernel bf16x6_gemm_kernel(int tile);

}  // namespace tenon::cuda
