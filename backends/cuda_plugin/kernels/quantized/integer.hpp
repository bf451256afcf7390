// The parameters of the kernels for 8-bit products. With b packed as int8, they use
//
//   sum of (a - a_zero) (b - b_zero) = sum of a b - b_zero (sum of a) - a_zero (sum of b - b_zero)
//
// in unsigned arithmetic, which wraps as the contract says. A matmul is taken as a convolution of
// an image that has one row of pixels.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"

namespace tenon::cuda {

// The scale and the zero point of a whole tensor. Either may be null.
struct Quantization {
  const float* scale;
  const std::uint8_t* zero;
  bool is_signed;
};

// The least and the greatest of some floats and 0. Both are kept as magnitudes, so that one
// maximum serves both.
struct alignas(8) Range {
  float below, above;
};

inline constexpr int kRangeThreads = 512;
inline constexpr int kMostRanges = 256;

// Where a dynamic quantisation leaves what it finds.
struct FoundRanges {
  float scale;
  std::uint8_t zero;
  Range of_blocks[kMostRanges];
};

struct QuantizeParams {
  QuadIndexer<2> quads;
  Quads source, target;
  Quantization given;
  FoundRanges* found;
  int range_count;  // The blocks of find_ranges, or 0 if the quantisation is given.
};

Kernel find_ranges_kernel(bool is_flat);
Kernel quantize_kernel(bool is_flat);

// What turns sums into results.
struct IntegerOutput {
  Quads y, residual;
  std::int64_t y_pitch, residual_pitch;
  Quads bias, b_scale, b_zero, offset;
  const std::uint32_t* column_sums;
  bool has_signed_b;  // Before it was packed.
  int depth;          // The terms of a sum.
  Quantization of_a, of_y;
  tenon_epilogue epilogue;
};

struct IntegerParams {
  int m, n;  // n counts the columns of one group, or all of them if they are depthwise.
  const char* a;
  Im2colImage image;
  std::int64_t group_bytes;  // From one group's channels of a pixel to the next's.
  bool has_padding;
  const char* b;
  int b_pitch;  // From one column to the next, or one tap if they are depthwise.
  bool has_constant_b;
  IntegerOutput output;
};

// The part of y that one block computes. `warps_deep` warps share each k-tile, and add up their
// sums at the end, which keeps a small tile's chain of instructions short.
struct IntegerTile {
  int rows, columns;
  int warps_down, warps_across, warps_deep;
  int stages;

  TENON_HOST_DEVICE constexpr int stage_bytes() const { return (rows + columns) * kKTileBytes; }
  TENON_HOST_DEVICE constexpr int sum_pitch() const { return columns + 8; }
  TENON_HOST_DEVICE constexpr int sum_bytes() const { return warps_deep * rows * sum_pitch() * 4; }
};

inline constexpr IntegerTile kIntegerTiles[] = {
    {128, 128, 2, 4, 1, 3}, {128, 64, 4, 2, 1, 4}, {64, 64, 2, 2, 2, 6}, {32, 32, 2, 1, 4, 12}};
inline constexpr int kIntegerTileCount = sizeof kIntegerTiles / sizeof kIntegerTiles[0];

// The shared memory before the stages, which holds the operands of the epilogue.
inline constexpr int kIntegerHeaderBytes = 2688;

struct IntegerGemmParams : IntegerParams {
  FastDivmod<int> row_tiles, column_tiles;
  int k_tiles;
};

Kernel integer_gemm_kernel(int tile);

inline constexpr int kIntegerGemvRows = 8;
inline constexpr int kIntegerGemvColumns = 32;
inline constexpr int kIntegerGemvSlab = 64;  // What a warp takes of K at a time.
inline constexpr int kLeastIntegerGemvWarps = 2;
inline constexpr int kMostIntegerGemvWarps = 24;

// K is a multiple of 16, and the rows of a start on chunk boundaries.
struct IntegerGemvParams {
  int m, n, k;
  const void* a;
  std::int64_t a_pitch;
  // What find_ranges left. Without any, a dynamic a must have no more rows than one block takes.
  const Range* ranges;
  int range_count;
  const char* b;
  bool has_constant_b;
  FastDivmod<int> row_tiles;
  IntegerOutput output;
};

Kernel integer_gemv_kernel(bool has_floats);

inline constexpr int kDepthwisePixels = 4;  // For each thread.

struct QuantizedDepthwiseParams : IntegerParams {
  FastDivmod<std::int64_t> quads_per_pixel;
};

Kernel integer_depthwise_kernel();

}  // namespace tenon::cuda
