#include "backends/cuda_plugin/kernels/product/normalized.hpp"

#include <algorithm>
#include <optional>

#include "backends/cuda_plugin/kernels/layout.hpp"
#include "backends/cuda_plugin/kernels/product/costs.hpp"

namespace tenon::cuda {
namespace {

constexpr Cost kNormalizedCosts[kNormalizedTileCount] = {
    {5.2, 3.6, 0.31}, {5.6, 4.6, 0.42}, {6.0, 5.0, 0.56}, {11.0, 7.5, 0.82}};

double microseconds_to_normalize(const ProductParams& product) {
  constexpr double kKernelCost = 2.0;
  constexpr double kElementsPerMicrosecond = 8e5;
  return kKernelCost + static_cast<double>(product.m * product.n) / kElementsPerMicrosecond;
}

// Whether the operand is the product's result, with the same rows.
bool is_result(const tenon_operand& operand, const ProductParams& product) {
  const Dimensions<1> rows = merge_dimensions({&operand}, 0, operand.rank - 1);
  const Quads& y = product.output.y;
  return operand.data == y.data && operand.dtype == y.dtype && stride_of(operand, -1) == y.step &&
         operand.shape[operand.rank - 1] == product.n && rows.rank == 1 &&
         rows.count == product.m && rows.strides[0][0] == product.output.y_pitch;
}

bool can_join(const Card& card, const ProductParams& product, const tenon_node& next) {
  return is_result(next.inputs[0], product) && is_result(next.outputs[0], product) &&
         next.inputs[1].dtype != TENON_FLOAT64 && next.inputs[2].dtype != TENON_FLOAT64 &&
         product.output.epilogue.activation == TENON_ACTIVATION_NONE && card.has_warpgroups &&
         can_map_factors(product, nullptr) && can_stream(product);
}

std::optional<int> choose_tile(const Card& card, const ProductParams& product, double least) {
  std::optional<int> best;
  for (int tile = 0; tile < kNormalizedTileCount; ++tile) {
    const std::int64_t blocks = product.n / kNormalizedTiles[tile].columns;
    if (product.n % kNormalizedTiles[tile].columns != 0) continue;
    if (blocks < 2 || blocks > std::min(kMostNormalizedBlocks, card.largest_cluster)) continue;
    const std::int64_t rounds =
        divide_up(divide_up(product.m, kStreamedRows) * blocks, blocks_at_once(card, blocks));
    const double time = kNormalizedCosts[tile].of(rounds, divide_up(product.k, kBoxColumns));
    if (time < least) {
      least = time;
      best = tile;
    }
  }
  return best;
}

}  // namespace

bool try_to_add_normalized(const Card& card, const ProductParams& product, double microseconds,
                           const tenon_node& next, CommandList& commands) {
  if (!can_join(card, product, next)) return false;
  const std::optional<int> tile =
      choose_tile(card, product, microseconds + microseconds_to_normalize(product));
  if (!tile) return false;

  const NormalizedTile& shape = kNormalizedTiles[*tile];
  const ProductOutput& output = product.output;
  const FactorMaps factors = map_factors(product, nullptr, kStreamedRows, shape.part_columns());
  NormalizedParams params{factors.a, factors.b};
  params.has_residual = output.residual.data != nullptr;
  if (params.has_residual) {
    params.residual = map_matrix(output.residual.data, product.m, product.n, output.residual_pitch,
                                 kStreamedRows);
  }
  params.y = map_matrix(output.y.data, product.m, product.n, output.y_pitch, kBoxRows);
  params.blocks = Divisor<int>(product.n / shape.columns);
  params.row_tiles = divide_up(product.m, kStreamedRows);
  params.lines = divide_up(product.k, kBoxColumns);
  params.bias = output.bias;
  params.scale = quads_of(next.inputs[1], 0);
  params.shift = quads_of(next.inputs[2], 0);
  params.goes_back = commands.is_turn_to_go_back();
  params.center = next.params.normalize->center != 0;
  params.epsilon = next.params.normalize->epsilon;
  commands.add({normalized_kernel(output.y.dtype, *tile), params.row_tiles * params.blocks.value,
                kStreamedThreads, shape.stages * shape.stage_bytes(), params.blocks.value},
               params);
  return true;
}

}  // namespace tenon::cuda
