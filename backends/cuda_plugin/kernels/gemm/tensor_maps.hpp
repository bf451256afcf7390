// Tensor maps, which describe 16-bit operands to Hopper's Tensor Memory Accelerator (TMA). Every
// box is one k-tile wide.
#pragma once

#include <cuda.h>

#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"

namespace tenon::cuda {

inline constexpr int kBoxColumns = kKTileBytes / 2;

struct FactorMaps {
  CUtensorMap a, b;
  bool is_im2col;
  Im2colImage image;
};

// For both functions below, `image` is null unless a is gathered by im2col.
bool tma_can_load_factors(const GemmParams& gemm, const Im2colImage* image);
FactorMaps make_factor_maps(const GemmParams& gemm, const Im2colImage* image, int tile_rows,
                            int tile_columns);

bool tma_can_move_matrix(const Quads& matrix, std::int64_t pitch);
CUtensorMap make_tensor_map(void* data, std::int64_t rows, std::int64_t columns, std::int64_t pitch,
                            cuuint32_t box_rows);

// The parameters of tma_gemm.cu. Its kernel is null for a tile that it lacks.
struct TmaGemmParams {
  FactorMaps factors;
  TiledParams tiled;
};
Kernel tma_gemm_kernel(tenon_dtype dtype, int tile);

}  // namespace tenon::cuda
