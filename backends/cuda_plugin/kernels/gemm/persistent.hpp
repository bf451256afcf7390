// The tiles, parameters and launch of the persistent, warp-specialised GEMM in persistent.cu.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/tensor_maps.hpp"

namespace tenon::cuda {

// The block shape of both warp-specialised kernels: this one and gemm_norm.
inline constexpr int kSpecializedRows = 128;
inline constexpr int kConsumerWarps = 8;  // The producer's warpgroup has four more.
inline constexpr int kSpecializedThreads = 12 * kWarpSize;

// The residual arrives, and y leaves, in boxes of shared memory that each belong to one warp.
inline constexpr int kBoxRows = 16;
inline constexpr int kBoxBytes = kBoxRows * kKTileBytes;

struct PersistentTile {
  int columns;
  // In ping-pong, one warpgroup stores its tile while the other multiplies. Otherwise they share
  // each tile.
  bool is_ping_pong;
  int stages;

  TENON_HOST_DEVICE constexpr int stage_bytes() const {
    return (kSpecializedRows + columns) * kKTileBytes;
  }
  TENON_HOST_DEVICE constexpr int boxes_per_warp() const {
    return (is_ping_pong ? 2 : 1) * columns / kBoxColumns;
  }
  TENON_HOST_DEVICE constexpr int shared_bytes() const {
    return stages * stage_bytes() + kConsumerWarps * boxes_per_warp() * kBoxBytes;
  }
};

inline constexpr PersistentTile kPersistentTiles[] = {
    {64, true, 8}, {128, true, 5}, {128, false, 6}, {192, false, 4}, {256, false, 3}};
inline constexpr int kPersistentTileCount = sizeof kPersistentTiles / sizeof kPersistentTiles[0];

struct PersistentParams {
  FactorMaps factors;
  CUtensorMap residual, y;
  FastDivmod<int> row_tiles, column_tiles;
  int k_tiles;
  int n;
  Quads bias;
  bool has_residual;
  bool reverses_rows;
  // With multicast, the two blocks of a cluster take tiles one above the other, which count as one
  // tile, and each loads half of b for both.
  bool is_multicast;
  tenon_epilogue epilogue;
};

Kernel persistent_gemm_kernel(tenon_dtype dtype, int tile);

class CommandList;
struct GpuInfo;

// Whether TMA can store y and load the residual, as the warp-specialised kernels need.
bool tma_can_move_output(const GemmParams& gemm);

void add_persistent_gemm(const GpuInfo& gpu, const GemmParams& gemm, const Im2colImage* image,
                         int tile, CommandList& commands);

}  // namespace tenon::cuda
