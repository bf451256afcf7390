// The tensor-core GEMV: products of a few 16-bit rows with a matrix, as decoding a token needs.
#pragma once

#include <optional>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/fusion.hpp"
#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"

namespace tenon::cuda {

inline constexpr int kMostGemvRows = 8;
inline constexpr int kGemvColumns = 16;  // Of a tile, in two halves.
inline constexpr int kGemvHalfColumns = kGemvColumns / 2;
inline constexpr int kLeastGemvWarps = kMostGemvRows * kGemvColumns / kWarpSize;
inline constexpr int kMostGemvWarps = 8;

// A slab is what a warp fetches at once: this many bytes of each of a tile's columns.
inline constexpr int kSlabBytes = 256;
inline constexpr int kSlabPitch = kSlabBytes + kChunkBytes;  // Padded against bank conflicts.
inline constexpr int kMostGemvStages = 3;                    // Slabs that a warp has in flight.

// How the work is divided. Shared memory holds each warp's stages, the rows of x, the weight of
// a normalisation if there is one, and two buffers of sums for each warp.
struct GemvShape {
  int slabs, warps, stages, rows;
  int norm_weight_bytes;

  TENON_HOST_DEVICE int warp_bytes() const { return stages * kGemvColumns * kSlabPitch; }
  TENON_HOST_DEVICE int row_pitch() const { return slabs * kSlabBytes + kChunkBytes; }
  TENON_HOST_DEVICE int results() const { return rows * kGemvColumns; }
  int shared_bytes() const {
    const int sum_bytes = 2 * results() * static_cast<int>(sizeof(float));
    return warps * (warp_bytes() + sum_bytes) + rows * row_pitch() + norm_weight_bytes;
  }
};

// The matrix that half of a tile's columns come from, and where their results go.
struct GemvHalf {
  PitchedRows columns;
  GemmOutput output;
};

// An RMS normalisation that x goes through first.
struct GemvNorm {
  PitchedRows y;    // Null if there is none.
  Elements weight;  // Constant, of the type of x or float32. It may be absent.
  float epsilon, inverse_length;
  // The part of y that is not stored, since the gated product takes its place in memory.
  const char* overwritten_begin;
  const char* overwritten_end;
};

struct MmaGemvParams {
  GemvShape shape;
  int n, k;
  PitchedRows x;
  bool has_constant_weights;
  // The two halves are one product, unless `gated` is set. Then they are the same columns of two
  // products, as in SwiGLU, and `gated` gets their results multiplied together.
  GemvHalf halves[2];
  PitchedRows gated;
  GemvNorm norm;
  int tiles;
};

Kernel mma_gemv_kernel(tenon_dtype dtype);

// Whether a block of this shape fits a multiprocessor's shared memory.
bool fits_shared_memory(const GpuInfo& gpu, const GemvShape& shape);

// Empty unless the kernel suits a product of this type and these sizes. The shape has the deepest
// pipeline that fits.
std::optional<GemvShape> choose_gemv_shape(const GpuInfo& gpu, const GemmParams& gemm);

// The parameters for a matmul node on its own. Empty unless the kernel suits it.
std::optional<MmaGemvParams> describe_mma_gemv(const GpuInfo& gpu, const tenon_node& node);

// Fills in what depends on the fusions that the parameters have taken on, and appends the launch.
void add_mma_gemv(const GpuInfo& gpu, MmaGemvParams params, tenon_dtype dtype,
                  CommandList& commands);

}  // namespace tenon::cuda
