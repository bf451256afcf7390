// The parameters and launch of the tall-and-skinny GEMM in skinny.cu.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"

namespace tenon::cuda {

inline constexpr int kSkinnyRows = 32;  // A warp's tile has these, and kOctetBlockColumns columns.
inline constexpr int kSkinnyWarps = 4;
inline constexpr int kMostSkinnyK = 32;  // A chunk for each of the four lanes of a row.

struct SkinnyParams {
  FastDivmod<int> row_tiles, column_tiles;
  int tiles;
  bool has_constant_bias;
  GemmParams gemm;
};

Kernel skinny_gemm_kernel(tenon_dtype dtype);

class CommandList;
struct GpuInfo;

// Appends the kernel, if it suits the GEMM.
bool try_to_add_skinny_gemm(const GpuInfo& gpu, const TiledParams& params, CommandList& commands);

}  // namespace tenon::cuda
