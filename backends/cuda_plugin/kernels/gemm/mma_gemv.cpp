// Decides whether the tensor-core GEMV suits a product, and sets up its launch.
#include "backends/cuda_plugin/kernels/gemm/mma_gemv.hpp"

#include <algorithm>

#include "backends/cuda_plugin/kernels/gemm/matmul.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"

namespace tenon::cuda {
namespace {

constexpr int kLeastGemvStages = 2;         // If there is more than one slab for a warp.
constexpr int kReservedSharedBytes = 1024;  // What the driver keeps for each block.

// So many warps on a multiprocessor keep its loads in flight. Further tiles are better taken by the
// same blocks, which then load and normalise x only once.
constexpr int kWantedWarpsPerSm = 16;

// No block splits K with another. So a long K needs enough columns to occupy the GPU, and is
// otherwise left to the tiled kernel and its split-K.
constexpr std::int64_t kLongestKForFewBlocks = 4096;
constexpr std::int64_t kLongestGemvK = 1 << 16;

PitchedRows rows_of(const Factor& factor) {
  return {static_cast<char*>(factor.elements.data), factor.pitch * kHalfBytes};
}

}  // namespace

bool fits_shared_memory(const GpuInfo& gpu, const GemvShape& shape) {
  return shape.shared_bytes() + kReservedSharedBytes <= gpu.shared_bytes;
}

std::optional<GemvShape> choose_gemv_shape(const GpuInfo& gpu, const GemmParams& gemm) {
  const tenon_dtype dtype = gemm.a.elements.dtype;
  const bool has_mma =
      dtype == TENON_FLOAT16 || (dtype == TENON_BFLOAT16 && gpu.architecture >= kAmpere);
  if (!has_mma || gemm.m > kMostGemvRows || gemm.batch.count > 1) return {};
  const bool has_few_blocks = 2 * divide_up(gemm.n, kGemvColumns) < gpu.multiprocessors;
  if (gemm.k > (has_few_blocks ? kLongestKForFewBlocks : kLongestGemvK)) return {};

  const int slabs = divide_up(gemm.k * kHalfBytes, kSlabBytes);
  const int warps = std::max(divide_up(slabs, divide_up(slabs, kMostGemvWarps)), kLeastGemvWarps);
  for (int stages = kMostGemvStages; stages >= kLeastGemvStages; --stages) {
    const GemvShape shape{slabs, warps, stages, static_cast<int>(gemm.m)};
    if (fits_shared_memory(gpu, shape)) return shape;
  }
  return {};
}

std::optional<MmaGemvParams> describe_mma_gemv(const GpuInfo& gpu, const tenon_node& node) {
  const tenon_operand& a = node.inputs[0];
  if (a.shape[a.rank - 2] > kMostGemvRows) return {};
  const View b = unpacked(node.inputs[1]);
  const GemmParams gemm = describe_matmul(node, b);
  if (!can_tile(gemm) || !has_aligned_factors(a, b)) return {};
  const std::optional<GemvShape> shape = choose_gemv_shape(gpu, gemm);
  if (!shape) return {};
  const GemvHalf half{rows_of(gemm.b), gemm.output};
  return MmaGemvParams{.shape = *shape,
                       .n = static_cast<int>(gemm.n),
                       .k = static_cast<int>(gemm.k),
                       .x = rows_of(gemm.a),
                       .has_constant_weights = backend::is_constant(b),
                       .halves = {half, half}};
}

void add_mma_gemv(const GpuInfo& gpu, MmaGemvParams params, tenon_dtype dtype,
                  CommandList& commands) {
  GemvShape& shape = params.shape;
  params.tiles =
      divide_up(params.n, params.gated.data != nullptr ? kGemvHalfColumns : kGemvColumns);
  const int room = gpu.shared_bytes / (shape.shared_bytes() + kReservedSharedBytes);
  const int blocks_per_sm = std::min(divide_up(kWantedWarpsPerSm, shape.warps), room);
  const int blocks = std::min(blocks_per_sm * gpu.multiprocessors, params.tiles);
  const int tiles_per_block = divide_up(params.tiles, blocks);
  shape.stages = std::min(shape.stages, tiles_per_block * divide_up(shape.slabs, shape.warps));
  commands.add({mma_gemv_kernel(dtype), blocks, shape.warps * kWarpSize, shape.shared_bytes()},
               params);
}

}  // namespace tenon::cuda
