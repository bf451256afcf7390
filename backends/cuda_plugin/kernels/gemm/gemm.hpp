// Matrix products, y = activation(a b + bias + residual). A convolution is one whose rows of a are
// gathered from an image.
//
// The tiled kernel needs the rows of a and the columns of b to lie along k, aligned to chunks. It
// streams them through shared memory a line of each at a time. The plain kernel takes anything.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

inline constexpr int kKTileBytes = 128;
inline constexpr int kChunksPerKTile = kKTileBytes / kChunkBytes;

// The part of y that one block computes, and how its warps divide it.
struct Tile {
  int rows, columns;
  int warps_down, warps_across;
  int most_stages;

  TENON_HOST_DEVICE constexpr int threads() const { return warps_down * warps_across * kWarpSize; }
  TENON_HOST_DEVICE constexpr int stage_bytes() const { return (rows + columns) * kKTileBytes; }
  TENON_HOST_DEVICE constexpr int stages(int architecture) const {
    return architecture >= kAmpere ? most_stages : 2;
  }

  // Of the finished sums in shared memory, padded against bank conflicts.
  TENON_HOST_DEVICE constexpr int acc_pitch() const { return columns + 8; }
};

// Each pipeline takes 96 KiB, so that two blocks share one of Hopper's multiprocessors.
inline constexpr Tile kTiles[] = {{128, 128, 4, 2, 3},
                                  {128, 64, 4, 2, 4},
                                  {64, 64, 2, 2, 6},
                                  {64, 32, 4, 1, 8},
                                  {32, 32, 2, 2, 12}};
inline constexpr int kTileCount = sizeof kTiles / sizeof kTiles[0];

struct TileCoord {
  int row, column;
};

// The tile to take in place of one that is next in row-major order. Going down bands of tiles keeps
// what the running blocks read small enough for the cache.
TENON_HOST_DEVICE inline TileCoord swizzle_tile(TileCoord next, const FastDivmod<int>& rows,
                                                const FastDivmod<int>& columns) {
  constexpr int kBand = 8;
  const int band = next.row / kBand * kBand;
  if (band + kBand > rows.value) return next;
  const int in_band = (next.row - band) * columns.value + next.column;
  return {band + in_band % kBand, in_band / kBand};
}

// The operands that have a place in each matrix of a batch.
enum GemmOperand { kOperandY, kOperandA, kOperandB, kBias, kResidual, kGemmOperands };

// Where the sums go.
struct GemmOutput {
  Quads y, bias, residual;
  std::int64_t y_pitch, residual_pitch;
  tenon_epilogue epilogue;
};

struct Factor {
  Elements elements;
  std::int64_t pitch;  // From one row of a, or column of b, to the next.
  std::int64_t step;   // Along k.
};

struct GemmParams {
  std::int64_t m, n, k;
  Factor a, b;
  GemmOutput output;
  Indexer<kGemmOperands> batch;
};

// Row (image, y, x) of a holds, for each tap of the window there, the channels padded to chunks.
struct Im2colImage {
  struct Axis {
    int size, stride, dilation, padding;
    FastDivmod<int> outputs;
    std::int64_t bytes;  // From one pixel to the next.
  };

  Axis height, width;
  std::int64_t image_bytes;
  int channel_bytes;
  int window_height;
  FastDivmod<int> window_width;
  FastDivmod<int> chunks_per_tap;
};

// The sum over k may be split among blocks. Those of a cluster add their parts up themselves;
// otherwise each part goes to a matrix of its own, for a second kernel.
struct TiledParams {
  FastDivmod<int> splits, row_tiles, column_tiles;
  int k_tiles, k_tiles_per_split;
  bool is_cluster;
  bool has_constant_b;
  bool has_constant_bias;
  std::int64_t split_stride;
  Im2colImage image;
  GemmParams gemm;
};

enum class Arithmetic { kF16, kBf16, kTf32, kF32, kF64 };

// Null for a tile that the arithmetic has no kernel for.
template <Arithmetic kArithmetic>
Kernel tiled_gemm_kernel(int tile, bool is_im2col);

inline constexpr int kPlainTile = 32;
Kernel plain_gemm_kernel(tenon_dtype value_type);

// For float32 or float64, where m or n is 1 and the factors lie as the tiled kernel needs them.
struct GemvParams {
  int lane_bits;  // Of the threads to a sum: a quad or more within a warp, or else the whole block.
  FastDivmod<std::int64_t> length;  // m times n.
  GemmParams gemm;
};

inline constexpr int kMostGemvThreads = 1024;
Kernel gemv_kernel(bool in_doubles);

// Adds up the k parts of each sum, which lie in a as [k, batch, m, n]. A thread takes one sum.
Kernel reduce_split_k_kernel(bool in_doubles);

}  // namespace tenon::cuda
