// Chooses the kernel for a matmul node: a GEMV, one of the tiled GEMMs, or the plain one.
#include "backends/cuda_plugin/kernels/gemm/matmul.hpp"

#include <algorithm>
#include <bit>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/gemm/gemm_norm.hpp"
#include "backends/cuda_plugin/kernels/gemm/mma_gemv.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"
#include "backends/cuda_plugin/kernels/gemm/tiling.hpp"

namespace tenon::cuda {
namespace {

// Below both limits, the plain kernel is done before its operands could have been rearranged.
constexpr std::int64_t kLeastKToRearrange = 64;
constexpr double kLeastWorkToRearrange = 1 << 20;

bool has_aligned_rows(const tenon_operand& a) {
  return has_aligned_runs(a, -1, elements_per_chunk(a));
}

bool has_aligned_columns(const tenon_operand& b) {
  return has_aligned_runs(b, -2, elements_per_chunk(b));
}

// Both ways give the same layout, but the node that makes b can only write it if it is not packed.
void want_aligned_columns(const tenon_operand& b, tenon_operand_needs& needs) {
  if (backend::is_constant(b)) return want_packed(b, needs, kPackedColumns);
  AlignedLayout(b, b.rank - 2, b.rank - 2).wish(needs);
}

bool is_worth_rearranging(const GemmParams& gemm) {
  const double work = static_cast<double>(gemm.batch.count) * gemm.m * gemm.n * gemm.k;
  return gemm.k >= kLeastKToRearrange || work >= kLeastWorkToRearrange;
}

// Whether the GEMV kernel for float32 and float64 should run the product. A few outputs with a very
// long K are left to the tiled kernel, which can split K among blocks.
bool is_gemv(const GpuInfo& gpu, const GemmParams& gemm) {
  constexpr std::int64_t kMostKForOneBlock = 1 << 15;
  const std::int64_t sums = gemm.batch.count * gemm.m * gemm.n;
  return size_of(gemm.a.elements.dtype) >= size_of(TENON_FLOAT32) &&
         std::min(gemm.m, gemm.n) == 1 &&
         (gemm.k <= kMostKForOneBlock || sums >= gpu.multiprocessors);
}

void add_gemv(const GpuInfo& gpu, const GemmParams& gemm, CommandList& commands) {
  constexpr int kThreadsPerMultiprocessor = 1024;
  constexpr int kLeastChunksPerLane = 4;
  const tenon_dtype dtype = gemm.a.elements.dtype;
  const std::int64_t sums = gemm.batch.count * gemm.m * gemm.n;
  const std::int64_t useful = divide_up(gemm.k * size_of(dtype), kChunkBytes * kLeastChunksPerLane);
  const std::int64_t spare =
      std::max<std::int64_t>(gpu.multiprocessors * kThreadsPerMultiprocessor / sums, kWarpSize);
  const unsigned lanes = std::bit_ceil<unsigned>(
      std::clamp<std::int64_t>(std::min(useful, spare), kQuad, kMostGemvThreads));
  const int threads = lanes > kWarpSize ? lanes : kBlockSize;
  commands.add(
      {gemv_kernel(dtype == TENON_FLOAT64), divide_up(sums * lanes, threads), threads},
      GemvParams{std::countr_zero(lanes), FastDivmod<std::int64_t>(gemm.m * gemm.n), gemm});
}

}  // namespace

GemmParams describe_matmul(const tenon_node& node, const tenon_operand& b) {
  const tenon_operand& a = node.inputs[0];
  const tenon_operand& residual = node.inputs[3];
  const tenon_operand& y = node.outputs[0];
  const tenon_operand same_in_each{};
  return {y.shape[y.rank - 2],
          y.shape[y.rank - 1],
          a.shape[a.rank - 1],
          {elements_of(a), stride_of(a, -2), stride_of(a, -1)},
          {elements_of(b), stride_of(b, -1), stride_of(b, -2)},
          {quads_of(y, -1), quads_of(node.inputs[2], 0), quads_of(residual, -1), stride_of(y, -2),
           stride_of(residual, -2), node.params.matmul->epilogue},
          Indexer(merge_dimensions({&y, &a, &b, &same_in_each, &residual}, 0, y.rank - 2))};
}

bool can_tile(const GemmParams& gemm) {
  return backend::is_floating(gemm.a.elements.dtype) && fits_tiles(gemm);
}

bool has_aligned_factors(const tenon_operand& a, const tenon_operand& b) {
  return has_aligned_rows(a) && has_aligned_columns(b) && is_aligned(a.data, kChunkBytes) &&
         is_aligned(b.data, kChunkBytes);
}

bool query_matmul(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  if (!query_epilogue(node, node.params.matmul->epilogue, needs)) return false;
  const tenon_operand& a = node.inputs[0];
  const tenon_operand& b = node.inputs[1];
  View launched_b(b);
  if (!has_aligned_columns(b)) launched_b.packed_format = kPackedColumns;
  const GemmParams gemm = describe_matmul(node, unpacked(launched_b));
  const bool is_ready = has_aligned_rows(a) && (has_aligned_columns(b) || backend::is_constant(b));
  if (!can_tile(gemm) || !(is_ready || is_worth_rearranging(gemm))) return true;

  if (!has_aligned_rows(a)) AlignedLayout(a, a.rank - 1, a.rank - 1).wish(needs.inputs[0]);
  if (!has_aligned_columns(b)) want_aligned_columns(b, needs.inputs[1]);
  if (is_gemv(gpu, gemm) || choose_gemv_shape(gpu, gemm)) return true;
  needs.workspace_bytes = Tiling(gpu, node, gemm).workspace_bytes();
  return true;
}

void emit_matmul(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const tenon_operand& a = node.inputs[0];
  if (const auto params = describe_mma_gemv(gpu, node))
    return add_mma_gemv(gpu, *params, a.dtype, commands);
  const View b = unpacked(node.inputs[1]);
  const GemmParams gemm = describe_matmul(node, b);
  if (can_tile(gemm) && has_aligned_factors(a, b)) {
    if (is_gemv(gpu, gemm)) return add_gemv(gpu, gemm, commands);
    return Tiling(gpu, node, gemm).add(node.workspace, commands);
  }
  const std::int64_t tiles = divide_up(gemm.m, kPlainTile) * divide_up(gemm.n, kPlainTile);
  commands.add({plain_gemm_kernel(backend::widened(a.dtype)), gemm.batch.count * tiles, kBlockSize},
               gemm);
}

std::size_t emit_matmul_norm(const GpuInfo& gpu, const tenon_node& node, const tenon_node& next,
                             CommandList& commands) {
  const View b = unpacked(node.inputs[1]);
  const GemmParams gemm = describe_matmul(node, b);
  if (!can_tile(gemm) || !has_aligned_factors(node.inputs[0], b) || is_gemv(gpu, gemm)) {
    emit_matmul(gpu, node, commands);
    return 1;
  }
  const Tiling tiling(gpu, node, gemm);
  if (try_to_add_gemm_norm(gpu, gemm, tiling.microseconds(), next, commands)) return 2;
  tiling.add(node.workspace, commands);
  return 1;
}

}  // namespace tenon::cuda
