// The parameters of the kernels for block-quantised weights, which are packed as packing.hpp says.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"
#include "backends/cuda_plugin/kernels/quantized/packing.hpp"

namespace tenon::cuda {

struct BlockInput {
  enum { kA, kCodes, kBias, kResidual, kScales, kZeros, kLevels };
};

struct BlockWeights {
  const char* codes;
  Elements scales, zeros;
  int bits;
  std::int64_t strip_bytes;  // Of its codes.
  int blocks;                // Of a strip.
  FastDivmod<int> steps_per_block;
};

BlockWeights block_weights_of(const tenon_node& node);

// A slab is what a warp loads and multiplies at a time: a few steps of all its tile's strips.
inline constexpr int kSlabDepth = kSlabSteps * kStepDepth;
inline constexpr int kSlabRowPitch = kSlabDepth + kStepDepth;  // Padded against bank conflicts.
inline constexpr int kStepValueBytes = kStripColumns * sizeof(float);  // Its scales, or its zeros.

// The part of y that one block computes. Each of its warps computes all of it, for a share of K.
struct BlockTile {
  int rows, columns;
  int stages;
  int most_warps;
  int warps_per_sm;  // As many as the kernel's registers allow.

  TENON_HOST_DEVICE constexpr int strips() const { return columns / kStripColumns; }
  TENON_HOST_DEVICE constexpr int sum_pitch() const { return columns + 4; }

  // A stage holds a slab's codes, its scales, its zeros if there are any, and its part of each row.
  TENON_HOST_DEVICE constexpr int code_bytes(int bits) const {
    return strips() * kSlabSteps * step_bytes(bits);
  }
  TENON_HOST_DEVICE constexpr int value_bytes() const {
    return strips() * kSlabSteps * kStepValueBytes;
  }
};

inline constexpr BlockTile kBlockTiles[] = {{8, 32, 3, 16, 32}, {32, kWidestBlockTile, 2, 8, 8}};
inline constexpr int kBlockTileCount = sizeof kBlockTiles / sizeof kBlockTiles[0];

struct BlockGemmParams {
  int m, n, k;
  const char* a;
  std::int64_t a_pitch;  // In bytes.
  bool is_a_aligned;
  bool may_round_a;  // To bfloat16, if it is float32.
  BlockWeights weights;
  bool has_constant_weights;
  FastDivmod<int> row_tiles, column_tiles;
  int rows_offset, stage_bytes, warp_bytes;  // In shared memory.
  GemmOutput output;
};

Kernel block_gemm_kernel(tenon_dtype dtype, int bits, int tile);

// Writes some strips as floats, with each column contiguous. A warp takes a slab of one strip.
struct DequantizeParams {
  BlockWeights weights;
  Quads levels;
  int first_strip, strips;
  int steps;
  FastDivmod<std::int64_t> slabs;
  void* target;
  std::int64_t pitch;
};

Kernel dequantize_kernel(tenon_dtype dtype);

}  // namespace tenon::cuda
