#include "backends/cuda_plugin/kernels/product/tiling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cuda_plugin/kernels/product/costs.hpp"
#include "backends/cuda_plugin/kernels/product/streamed.hpp"

namespace tenon::cuda {
namespace {

constexpr int kSplits[] = {1, 2, 3, 4, 6, 8, 16, 32, 64, 128};

constexpr Cost kThreadCosts[kTileCount] = {
    {3.0, 1.5, 3.0}, {2.0, 1.0, 1.6}, {1.6, 0.5, 0.95}, {1.3, 0.3, 0.52}, {1.0, 0.2, 0.27}};
constexpr Cost kTensorCoreCosts[kTileCount] = {
    {3.4, 1.5, 0.6}, {2.4, 1.0, 0.42}, {1.9, 0.5, 0.3}, {1.5, 0.25, 0.22}, {1.4, 0.2, 0.19}};
constexpr Cost kMappedCosts[kTileCount] = {
    {3.4, 1.8, 0.33}, {2.4, 1.0, 0.22}, {1.9, 0.5, 0.145}, {1.5, 0.25, 0.1}};
constexpr Cost kStreamedCosts[kStreamedTileCount] = {
    {2.4, 0.3, 0.22}, {3.2, 0.3, 0.31}, {2.6, 0.7, 0.31}, {3.4, 1.0, 0.42}, {4.2, 1.3, 0.56}};

constexpr double kClusterCost = 0.8;
constexpr double kSecondKernelCost = 2.0;
constexpr double kPartBytesPerMicrosecond = 1e6;

Arithmetic arithmetic_of(const Card& card, const tenon_node& node) {
  switch (node.inputs[0].dtype) {
    case TENON_FLOAT16: return Arithmetic::kHalf;
    case TENON_BFLOAT16: return Arithmetic::kBrain;
    case TENON_FLOAT64: return Arithmetic::kDouble;
    default:
      return (node.flags & TENON_NODE_ALLOW_TF32) != 0 && card.architecture >= kAmpere
                 ? Arithmetic::kTf32
                 : Arithmetic::kFloat;
  }
}

}  // namespace

bool fits_tiles(const ProductParams& product) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 30;
  return std::max({product.m, product.n, product.k * size_of(product.a.elements.dtype)}) < kLimit;
}

Tiling::Tiling(const Card& card, const tenon_node& node, const ProductParams& product,
               const Image* image)
    : card_(card),
      arithmetic_(arithmetic_of(card, node)),
      sum_type_(backend::widened(node.inputs[0].dtype)),
      reads_image_(image != nullptr),
      is_mapped_(card.has_warpgroups && can_map_factors(product, image)) {
  params_.product = product;
  if (reads_image_) params_.image = *image;
  params_.has_constant_b = backend::is_constant(node.inputs[1]);
  params_.has_constant_bias = backend::is_constant(node.inputs[2]);
  params_.lines = divide_up(product.k * size_of(node.inputs[0].dtype), kLineBytes);
  choice_ = choose();
  params_.lines_per_part = divide_up(params_.lines, choice_.parts);
  params_.is_cluster = is_cluster(choice_.parts);
  params_.parts = Divisor<int>(choice_.parts);
  params_.row_tiles = Divisor<int>(divide_up(product.m, kTiles[choice_.tile].rows));
  params_.column_tiles = Divisor<int>(divide_up(product.n, kTiles[choice_.tile].columns));
}

Kernel Tiling::kernel(int tile) const {
  if (is_mapped_) return mapped_kernel(params_.product.a.elements.dtype, tile);
  switch (arithmetic_) {
    case Arithmetic::kHalf: return tiled_kernel<Arithmetic::kHalf>(tile, reads_image_);
    case Arithmetic::kBrain: return tiled_kernel<Arithmetic::kBrain>(tile, reads_image_);
    case Arithmetic::kTf32: return tiled_kernel<Arithmetic::kTf32>(tile, reads_image_);
    case Arithmetic::kFloat: return tiled_kernel<Arithmetic::kFloat>(tile, reads_image_);
    default: return tiled_kernel<Arithmetic::kDouble>(tile, reads_image_);
  }
}

int Tiling::shared_bytes(const Choice& choice) const {
  const Tile& tile = kTiles[choice.tile];
  const int stages =
      std::min(tile.stages(card_.architecture), divide_up(params_.lines, choice.parts));
  return std::max(stages * tile.stage_bytes(), tile.rows * tile.sum_pitch() * size_of(sum_type_));
}

std::int64_t Tiling::tile_count(int tile) const {
  const ProductParams& product = params_.product;
  return product.batch.count * divide_up(product.m, kTiles[tile].rows) *
         divide_up(product.n, kTiles[tile].columns);
}

bool Tiling::is_cluster(int parts) const {
  return parts > 1 && parts <= card_.largest_cluster;
}

bool Tiling::uses_threads() const {
  return arithmetic_ == Arithmetic::kFloat || arithmetic_ == Arithmetic::kDouble;
}

// Unlike blocks_at_once, it counts on every group being whole: where one is not, two of these
// blocks share a multiprocessor, which costs much less than a further turn.
std::int64_t Tiling::turns(const Choice& choice) const {
  const int share =
      is_cluster(choice.parts) ? kGroupSize / choice.parts * choice.parts : kGroupSize;
  const int usable = std::max(card_.multiprocessors * share / kGroupSize, 1);
  return divide_up(tile_count(choice.tile) * choice.parts, usable);
}

double Tiling::microseconds(const Choice& choice) const {
  const Cost* const tensor_costs = is_mapped_ ? kMappedCosts : kTensorCoreCosts;
  const Cost& cost = (uses_threads() ? kThreadCosts : tensor_costs)[choice.tile];
  const double time = cost.of(turns(choice), divide_up(params_.lines, choice.parts)) +
                      (is_cluster(choice.parts) ? kClusterCost : 0);
  if (choice.parts == 1 || is_cluster(choice.parts)) return time;

  const ProductParams& product = params_.product;
  const double sums = static_cast<double>(product.batch.count) * product.m * product.n;
  return time + kSecondKernelCost +
         sums * choice.parts * size_of(sum_type_) / kPartBytesPerMicrosecond;
}

Tiling::Choice Tiling::choose() const {
  Choice best{};
  double least = std::numeric_limits<double>::infinity();
  for (int tile = 0; tile < kTileCount; ++tile) {
    if (kernel(tile) == nullptr) continue;
    for (const int wanted : kSplits) {
      const bool overfills = tile_count(tile) * wanted > 2 * card_.multiprocessors;
      if (overfills && is_mapped_ && wanted > 1) break;
      // No part may be left without a line.
      const Choice choice{tile, divide_up(params_.lines, divide_up(params_.lines, wanted))};
      const double time = microseconds(choice);
      if (time < least && shared_bytes(choice) <= card_.shared_bytes) {
        least = time;
        best = choice;
      }
      if (overfills || wanted >= params_.lines) break;
    }
  }
  return best;
}

double Tiling::streamed_microseconds(int tile) const {
  const ProductParams& product = params_.product;
  const std::int64_t tiles =
      divide_up(product.m, kStreamedRows) * divide_up(product.n, kStreamedTiles[tile].columns);
  return kStreamedCosts[tile].of(divide_up(tiles, card_.multiprocessors), params_.lines);
}

std::optional<int> Tiling::choose_streamed_tile() const {
  if (!is_mapped_ || !can_stream(params_.product)) return std::nullopt;
  std::optional<int> best;
  double least = microseconds(choice_);
  for (int tile = 0; tile < kStreamedTileCount; ++tile) {
    const double time = streamed_microseconds(tile);
    if (time < least) {
      least = time;
      best = tile;
    }
  }
  return best;
}

double Tiling::microseconds() const {
  const std::optional<int> tile = choose_streamed_tile();
  return tile ? streamed_microseconds(*tile) : microseconds(choice_);
}

std::int64_t Tiling::workspace_bytes() const {
  if (choice_.parts == 1 || params_.is_cluster) return 0;
  const ProductParams& product = params_.product;
  return choice_.parts * product.batch.count * product.m * product.n * size_of(sum_type_);
}

// Blocks that are spread out may start later, which costs brief ones more than crowding does.
bool Tiling::gains_from_spreading(const Launch& launch) const {
  constexpr double kLongestBriefLoop = 1.7;
  if (launch.blocks > blocks_at_once(card_, launch.cluster_size)) return false;
  if (!is_mapped_) return uses_threads();
  return kMappedCosts[choice_.tile].per_line * params_.lines_per_part > kLongestBriefLoop;
}

void Tiling::add_tiled(const TiledParams& params, CommandList& commands) const {
  Launch launch{kernel(choice_.tile), tile_count(choice_.tile) * choice_.parts,
                kTiles[choice_.tile].threads(), shared_bytes(choice_),
                params_.is_cluster ? choice_.parts : 1};
  if (gains_from_spreading(launch)) spread_out(card_, launch);
  if (!is_mapped_) return commands.add(launch, params);
  const Tile& tile = kTiles[choice_.tile];
  commands.add(launch,
               MappedParams{map_factors(params.product, image(), tile.rows, tile.columns), params});
}

void Tiling::add(void* workspace, CommandList& commands) const {
  if (const std::optional<int> tile = choose_streamed_tile()) {
    return add_streamed(card_, params_.product, image(), *tile, commands);
  }
  if (workspace_bytes() == 0) return add_tiled(params_, commands);

  const Elements parts{workspace, sum_type_};
  TiledParams first = params_;
  ProductParams& product = first.product;
  product.output = {{parts, product.n % kQuad == 0, 1}, {}, {}, product.n};
  first.part_stride = product.m * product.n;
  for (int d = product.batch.rank - 1; d >= 0; --d) {
    product.batch.axes[d].strides[kSums] = first.part_stride;
    first.part_stride *= product.batch.axes[d].size.value;
  }
  add_tiled(first, commands);

  ProductParams second = params_.product;
  second.a.elements = parts;
  second.k = choice_.parts;
  commands.add({add_parts_kernel(sum_type_ == TENON_FLOAT64),
                divide_up(first.part_stride, kBlockSize), kBlockSize},
               second);
}

}  // namespace tenon::cuda
