// The parameters and launch of the tall-and-skinny GEMM in skinny.cu.
#pragma once

#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"

namespace tenon::cuda {

inline constexpr int kSkinnyRows = 32;  // A warp's tile has these, and kOctetBlockColumns columns.
inline constexpr int kSkinnyWarps = 4;
inline constexpr int kSkinnyStep = 32;  // The elements of K that a warp loads at a time.

struct SkinnyParams {
  FastDivmod<int> row_tiles, column_tiles;
  int tiles;
  bool has_constant_bias;
  GemmParams gemm;
};

Kernel skinny_gemm_kernel(tenon_dtype dtype);

class CommandList;
struct GpuInfo;

// The estimated time, which is infinite if the kernel cannot run this GEMM.
double skinny_microseconds(const GpuInfo& gpu, const GemmParams& gemm);

void add_skinny_gemm(const GemmParams& gemm, bool has_constant_bias, CommandList& commands);

}  // namespace tenon::cuda
