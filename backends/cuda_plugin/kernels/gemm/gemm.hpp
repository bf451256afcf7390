// The tiles and parameters of the GEMM kernels, which compute y = activation(a b + bias +
// residual). A convolution is an implicit GEMM, whose rows of a are gathered from an image.
//
// The tiled kernels need the rows of a and the columns of b to be contiguous along K and aligned to
// chunks. They pass them through shared memory one k-tile at a time. The plain kernel takes
// anything.
#pragma once

#include "backends/cuda_plugin/kernels/indexer.hpp"

namespace tenon::cuda {

// A k-tile is the slice of K that one pipeline stage holds: this many bytes of each row of a and
// column of b.
inline constexpr int kKTileBytes = 128;
inline constexpr int kChunksPerKTile = kKTileBytes / kChunkBytes;

inline constexpr int kHalfBytes = 2;  // The size of float16 and bfloat16.

// An octet is a chunk of 16-bit elements. The lanes of a warp hold four, side by side, of each row.
inline constexpr int kOctet = kChunkBytes / kHalfBytes;
inline constexpr int kOctetBlockColumns = 4 * kOctet;

inline constexpr int kWarpgroupThreads = 4 * kWarpSize;

// The kernels count rows, columns and tiles in 32 bits, with room to spare.
inline constexpr std::int64_t kLargestCount = std::int64_t{1} << 30;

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

  // The pitch of the finished accumulators in shared memory, padded against bank conflicts.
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

// The threadblock swizzle: the tile to take in place of the one that is next in row-major order.
// Going down bands of eight tile rows keeps what the running blocks read small enough for L2.
TENON_HOST_DEVICE inline TileCoord swizzle_tile(TileCoord next, const FastDivmod<int>& rows,
                                                const FastDivmod<int>& columns) {
  constexpr int kBand = 8;
  const int band = next.row / kBand * kBand;
  const int in_band = (next.row - band) * columns.value + next.column;
  if (band + kBand <= rows.value) return {band + in_band % kBand, in_band / kBand};
  const int height = rows.value - band;
  if (height <= 1) return next;
  return {band + in_band % height, in_band / height};
}

// The operands that have an offset for each matrix of a batch.
enum GemmOperand { kOperandY, kOperandA, kOperandB, kBias, kResidual, kGemmOperands };

// The operands of the epilogue.
struct GemmOutput {
  Quads y, bias, residual;
  std::int64_t y_pitch, residual_pitch;
  tenon_epilogue epilogue;
};

// One of the two matrices that are multiplied, a or b.
struct Factor {
  Elements elements;
  std::int64_t pitch;  // From one row of a, or column of b, to the next.
  std::int64_t step;   // The stride along K.
};

struct GemmParams {
  std::int64_t m, n, k;
  Factor a, b;
  GemmOutput output;
  Indexer<kGemmOperands> batch;
};

// How im2col gathers a from a channels-last image. Row (image, y, x) of a holds, for each tap of
// the window there, the channels padded to whole chunks.
struct Im2colImage {
  struct Axis {
    int size, stride, dilation, padding;
    FastDivmod<int> outputs;
    std::int64_t bytes;  // From one pixel to the next.
  };

  std::int64_t outputs() const { return std::int64_t{height.outputs.value} * width.outputs.value; }

  Axis height, width;
  std::int64_t image_bytes;
  int channel_bytes;
  int window_height;
  FastDivmod<int> window_width;
  FastDivmod<int> chunks_per_tap;
};

// With split-K, several blocks share the sum over K for one tile. If they form a cluster they add
// their partial sums themselves. Otherwise each split writes a matrix of its own, `split_stride`
// elements after the last, for reduce_split_k.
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
Kernel tiled_f16_kernel(int tile, bool is_im2col);
Kernel tiled_bf16_kernel(int tile, bool is_im2col);
Kernel tiled_tf32_kernel(int tile, bool is_im2col);
Kernel tiled_f32_kernel(int tile, bool is_im2col);
Kernel tiled_f64_kernel(int tile, bool is_im2col);

inline constexpr int kPlainTile = 32;
Kernel plain_gemm_kernel(tenon_dtype value_type);

// GEMV is for float32 or float64, where m or n is 1 and the factors lie as the tiled kernel needs
// them.
struct GemvParams {
  int lane_bits;  // log2 of the threads to an output: 4 to 32 lanes, or else the whole block.
  FastDivmod<std::int64_t> length;  // m times n.
  GemmParams gemm;
};

inline constexpr int kMostGemvThreads = 1024;
Kernel gemv_kernel(bool in_doubles);

// Adds up the partial sums of a split-K GEMM. They lie in a as [split, batch, m, n], and k is the
// number of splits.
Kernel reduce_split_k_kernel(bool in_doubles);

}  // namespace tenon::cuda
