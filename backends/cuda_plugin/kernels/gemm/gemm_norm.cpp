// Decides whether to fuse a GEMM with the normalisation after it, and with which tile.
#include "backends/cuda_plugin/kernels/gemm/gemm_norm.hpp"

#include <algorithm>
#include <optional>

#include "backends/cuda_plugin/kernels/gemm/tiling.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr Cost kGemmNormCosts[kGemmNormTileCount] = {
    {5.2, 3.6, 0.31}, {5.6, 4.6, 0.42}, {6.0, 5.0, 0.56}, {11.0, 7.5, 0.82}};

double microseconds_to_normalize(const GemmParams& gemm) {
  constexpr double kKernelCost = 2.0;
  constexpr double kElementsPerMicrosecond = 8e5;
  return kKernelCost + static_cast<double>(gemm.m * gemm.n) / kElementsPerMicrosecond;
}

// Whether the operand is the GEMM's result, with the same rows.
bool is_result(const tenon_operand& operand, const GemmParams& gemm) {
  const Dimensions<1> rows = merge_dimensions({&operand}, 0, operand.rank - 1);
  const Quads& y = gemm.output.y;
  return operand.data == y.data && operand.dtype == y.dtype && stride_of(operand, -1) == y.step &&
         operand.shape[operand.rank - 1] == gemm.n && rows.rank == 1 && rows.count == gemm.m &&
         rows.strides[0][0] == gemm.output.y_pitch;
}

bool can_fuse(const GpuInfo& gpu, const GemmParams& gemm, const tenon_node& next) {
  return is_result(next.inputs[0], gemm) && is_result(next.outputs[0], gemm) &&
         next.inputs[1].dtype != TENON_FLOAT64 && next.inputs[2].dtype != TENON_FLOAT64 &&
         gemm.output.epilogue.activation == TENON_ACTIVATION_NONE && gpu.has_wgmma &&
         tma_can_load_factors(gemm, nullptr) && tma_can_move_output(gemm);
}

// The fastest tile, if any takes less than `least` microseconds.
std::optional<int> choose_tile(const GpuInfo& gpu, const GemmParams& gemm, double least) {
  std::optional<int> best;
  for (int tile = 0; tile < kGemmNormTileCount; ++tile) {
    const std::int64_t blocks = gemm.n / kGemmNormTiles[tile].columns;
    if (gemm.n % kGemmNormTiles[tile].columns != 0) continue;
    if (blocks < 2 || blocks > std::min(kMostGemmNormBlocks, gpu.max_cluster_size)) continue;
    const std::int64_t waves =
        divide_up(divide_up(gemm.m, kSpecializedRows) * blocks, blocks_at_once(gpu, blocks));
    const double time = kGemmNormCosts[tile].of(waves, divide_up(gemm.k, kBoxColumns));
    if (time < least) {
      least = time;
      best = tile;
    }
  }
  return best;
}

}  // namespace

bool try_to_add_gemm_norm(const GpuInfo& gpu, const GemmParams& gemm, double microseconds,
                          const tenon_node& next, CommandList& commands) {
  if (!can_fuse(gpu, gemm, next)) return false;
  const std::optional<int> tile =
      choose_tile(gpu, gemm, microseconds + microseconds_to_normalize(gemm));
  if (!tile) return false;

  const GemmNormTile& shape = kGemmNormTiles[*tile];
  const GemmOutput& output = gemm.output;
  const FactorMaps factors =
      make_factor_maps(gemm, nullptr, {kSpecializedRows, shape.part_columns()});
  GemmNormParams params{factors.a.whole, factors.b.whole};
  params.has_residual = output.residual.data != nullptr;
  if (params.has_residual) {
    params.residual = make_tensor_map(output.residual.data, gemm.m, gemm.n, output.residual_pitch,
                                      kSpecializedRows);
  }
  params.y = make_tensor_map(output.y.data, gemm.m, gemm.n, output.y_pitch, kBoxRows);
  params.blocks = FastDivmod<int>(gemm.n / shape.columns);
  params.row_tiles = divide_up(gemm.m, kSpecializedRows);
  params.k_tiles = divide_up(gemm.k, kBoxColumns);
  params.bias = output.bias;
  params.scale = quads_of(next.inputs[1], 0);
  params.shift = quads_of(next.inputs[2], 0);
  params.reverses_rows = commands.reverses_row_order();
  params.center = next.params.normalize->center != 0;
  params.epsilon = next.params.normalize->epsilon;
  commands.add({gemm_norm_kernel(output.y.dtype, *tile), params.row_tiles * params.blocks.value,
                kSpecializedThreads, shape.stages * shape.stage_bytes(), params.blocks.value},
               params);
  return true;
}

}  // namespace tenon::cuda
