// Decides whether a GEMM is tall and skinny, and sets up its launch.
#include "backends/cuda_plugin/kernels/gemm/skinny.hpp"

#include <cstdint>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"

namespace tenon::cuda {
namespace {

std::int64_t skinny_tiles(const GemmParams& gemm) {
  return gemm.batch.count * divide_up(gemm.m, kSkinnyRows) * divide_up(gemm.n, kOctetBlockColumns);
}

// With only a few tiles, the tiled kernels answer as soon.
bool is_skinny(const GpuInfo& gpu, const GemmParams& gemm) {
  const tenon_dtype dtype = gemm.a.elements.dtype;
  const bool has_mma =
      dtype == TENON_FLOAT16 || (dtype == TENON_BFLOAT16 && gpu.architecture >= kAmpere);
  return has_mma && gemm.k <= kMostSkinnyK && gemm.k % kOctet == 0 && has_whole_octets(gemm) &&
         skinny_tiles(gemm) / gpu.multiprocessors >= 2 && skinny_tiles(gemm) < kLargestCount;
}

}  // namespace

bool try_to_add_skinny_gemm(const GpuInfo& gpu, const TiledParams& params, CommandList& commands) {
  const GemmParams& gemm = params.gemm;
  if (!is_skinny(gpu, gemm)) return false;
  const int tiles = skinny_tiles(gemm);
  commands.add({skinny_gemm_kernel(gemm.a.elements.dtype), divide_up(tiles, kSkinnyWarps),
                kSkinnyWarps * kWarpSize},
               SkinnyParams{FastDivmod<int>(divide_up(gemm.m, kSkinnyRows)),
                            FastDivmod<int>(divide_up(gemm.n, kOctetBlockColumns)), tiles,
                            params.has_constant_bias, gemm});
  return true;
}

}  // namespace tenon::cuda
