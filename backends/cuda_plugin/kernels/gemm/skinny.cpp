// Estimates the time of the tall-and-skinny GEMM, and sets up its launch.
#include "backends/cuda_plugin/kernels/gemm/skinny.hpp"

#include <cstdint>
#include <limits>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"

namespace tenon::cuda {
namespace {

std::int64_t skinny_tiles(const GemmParams& gemm) {
  return gemm.batch.count * divide_up(gemm.m, kSkinnyRows) * divide_up(gemm.n, kOctetBlockColumns);
}

bool can_run_skinny(const GpuInfo& gpu, const GemmParams& gemm) {
  const tenon_dtype dtype = gemm.a.elements.dtype;
  const bool has_mma =
      dtype == TENON_FLOAT16 || (dtype == TENON_BFLOAT16 && gpu.architecture >= kAmpere);
  return has_mma && gemm.k % kOctet == 0 && has_whole_octets(gemm) &&
         skinny_tiles(gemm) < kLargestCount;
}

}  // namespace

double skinny_microseconds(const GpuInfo& gpu, const GemmParams& gemm) {
  if (!can_run_skinny(gpu, gemm)) return std::numeric_limits<double>::infinity();
  return 1e9;
}

void add_skinny_gemm(const GemmParams& gemm, bool has_constant_bias, CommandList& commands) {
  const int tiles = skinny_tiles(gemm);
  commands.add({skinny_gemm_kernel(gemm.a.elements.dtype), divide_up(tiles, kSkinnyWarps),
                kSkinnyWarps * kWarpSize},
               SkinnyParams{FastDivmod<int>(divide_up(gemm.m, kSkinnyRows)),
                            FastDivmod<int>(divide_up(gemm.n, kOctetBlockColumns)), tiles,
                            has_constant_bias, gemm});
}

}  // namespace tenon::cuda
