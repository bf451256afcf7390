// Tensor maps, which describe operands to Hopper's Tensor Memory Accelerator (TMA). Every box is
// one k-tile wide.
#pragma once

#include <cuda.h>

#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"

namespace tenon::cuda {

inline constexpr int kBoxColumns = kKTileBytes / kHalfBytes;  // For 16-bit elements.
inline constexpr int kLongestBoxSide = 256;

// The boxes of a's rows or b's columns. TMA is slower at filling a row with zeros than at loading
// one, so a last tile that is not whole may have a shorter box, and leave the rest of its stage
// as it was.
struct FactorMap {
  TENON_HOST_DEVICE const CUtensorMap& at(int first) const {
    return first == edge_start ? edge : whole;
  }
  TENON_HOST_DEVICE int bytes_at(int first) const {
    return first == edge_start ? edge_bytes : whole_bytes;
  }

  CUtensorMap whole, edge;
  int whole_bytes, edge_bytes;
  int edge_start;  // Negative if no tile uses `edge`.
};

struct FactorMaps {
  FactorMap a, b;
  int elements_per_chunk;
  bool is_im2col;
  Im2colImage image;
};

struct FactorBoxes {
  int rows, columns;
  bool has_short_edges;
  bool rounds_to_tf32;
};

// For both functions below, `image` is null unless a is gathered by im2col.
bool tma_can_load_factors(const GemmParams& gemm, const Im2colImage* image);
FactorMaps make_factor_maps(const GemmParams& gemm, const Im2colImage* image,
                            const FactorBoxes& boxes);

// A patch is a rectangle of pixels. What lies outside the image arrives as zeros.
bool tma_can_load_patches(const GemmParams& gemm, const Im2colImage& image);
CUtensorMap make_patch_map(const GemmParams& gemm, const Im2colImage& image, cuuint32_t height,
                           cuuint32_t width);

// These two are for 16-bit elements.
bool tma_can_move_matrix(const Quads& matrix, std::int64_t pitch);
CUtensorMap make_tensor_map(void* data, std::int64_t rows, std::int64_t columns, std::int64_t pitch,
                            cuuint32_t box_rows);

// The parameters of tma_gemm.cu. Its kernel is null for a tile that it lacks.
struct TmaGemmParams {
  FactorMaps factors;
  TiledParams tiled;
};
Kernel tma_gemm_kernel(Arithmetic arithmetic, int tile);

}  // namespace tenon::cuda
