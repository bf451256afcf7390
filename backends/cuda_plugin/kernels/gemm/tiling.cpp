#include "backends/cuda_plugin/kernels/gemm/tiling.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "backends/cuda_plugin/kernels/gemm/persistent.hpp"

namespace tenon::cuda {
namespace {

constexpr int kSplitCounts[] = {1, 2, 3, 4, 6, 8, 16, 32, 64, 128};

constexpr Cost kSimtCosts[kTileCount] = {
    {3.0, 1.5, 3.0}, {2.0, 1.0, 1.6}, {1.6, 0.5, 0.95}, {1.3, 0.3, 0.52}, {1.0, 0.2, 0.27}};
constexpr Cost kMmaSyncCosts[kTileCount] = {
    {3.4, 1.5, 0.6}, {2.4, 1.0, 0.42}, {1.9, 0.5, 0.3}, {1.5, 0.25, 0.22}, {1.4, 0.2, 0.19}};
constexpr Cost kTmaCosts[kTileCount] = {
    {3.4, 1.8, 0.33}, {2.4, 1.0, 0.22}, {1.9, 0.5, 0.145}, {1.5, 0.25, 0.1}};
constexpr Cost kPersistentCosts[kPersistentTileCount] = {
    {2.4, 0.3, 0.22}, {3.2, 0.3, 0.31}, {2.6, 0.7, 0.31}, {3.4, 1.0, 0.42}, {4.2, 1.3, 0.56}};

constexpr double kClusterCost = 0.8;
constexpr double kSecondKernelCost = 2.0;
constexpr double kPartialSumBytesPerMicrosecond = 1e6;

Arithmetic arithmetic_of(const GpuInfo& gpu, const tenon_node& node) {
  switch (node.inputs[0].dtype) {
    case TENON_FLOAT16: return Arithmetic::kF16;
    case TENON_BFLOAT16: return Arithmetic::kBf16;
    case TENON_FLOAT64: return Arithmetic::kF64;
    default:
      return (node.flags & TENON_NODE_ALLOW_TF32) != 0 && gpu.architecture >= kAmpere
                 ? Arithmetic::kTf32
                 : Arithmetic::kF32;
  }
}

}  // namespace

bool fits_tiles(const GemmParams& gemm) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 30;
  return std::max({gemm.m, gemm.n, gemm.k * size_of(gemm.a.elements.dtype)}) < kLimit;
}

Tiling::Tiling(const GpuInfo& gpu, const tenon_node& node, const GemmParams& gemm,
               const Im2colImage* image)
    : gpu_(gpu),
      arithmetic_(arithmetic_of(gpu, node)),
      acc_type_(backend::widened(node.inputs[0].dtype)),
      is_im2col_(image != nullptr),
      uses_tma_(gpu.has_wgmma && tma_can_load_factors(gemm, image)) {
  params_.gemm = gemm;
  if (is_im2col_) params_.image = *image;
  params_.has_constant_b = backend::is_constant(node.inputs[1]);
  params_.has_constant_bias = backend::is_constant(node.inputs[2]);
  params_.k_tiles = divide_up(gemm.k * size_of(node.inputs[0].dtype), kKTileBytes);
  choice_ = recall_or_choose();
  params_.k_tiles_per_split = divide_up(params_.k_tiles, choice_.splits);
  params_.is_cluster = is_cluster(choice_.splits);
  params_.splits = FastDivmod<int>(choice_.splits);
  params_.row_tiles = FastDivmod<int>(divide_up(gemm.m, kTiles[choice_.tile].rows));
  params_.column_tiles = FastDivmod<int>(divide_up(gemm.n, kTiles[choice_.tile].columns));
}

Kernel Tiling::kernel(int tile) const {
  if (uses_tma_) return tma_gemm_kernel(params_.gemm.a.elements.dtype, tile);
  switch (arithmetic_) {
    case Arithmetic::kF16: return tiled_gemm_kernel<Arithmetic::kF16>(tile, is_im2col_);
    case Arithmetic::kBf16: return tiled_gemm_kernel<Arithmetic::kBf16>(tile, is_im2col_);
    case Arithmetic::kTf32: return tiled_gemm_kernel<Arithmetic::kTf32>(tile, is_im2col_);
    case Arithmetic::kF32: return tiled_gemm_kernel<Arithmetic::kF32>(tile, is_im2col_);
    default: return tiled_gemm_kernel<Arithmetic::kF64>(tile, is_im2col_);
  }
}

int Tiling::shared_bytes(const Choice& choice) const {
  const Tile& tile = kTiles[choice.tile];
  const int stages =
      std::min(tile.stages(gpu_.architecture), divide_up(params_.k_tiles, choice.splits));
  return std::max(stages * tile.stage_bytes(), tile.rows * tile.acc_pitch() * size_of(acc_type_));
}

std::int64_t Tiling::tile_count(int tile) const {
  const GemmParams& gemm = params_.gemm;
  return gemm.batch.count * divide_up(gemm.m, kTiles[tile].rows) *
         divide_up(gemm.n, kTiles[tile].columns);
}

bool Tiling::is_cluster(int splits) const {
  return splits > 1 && splits <= gpu_.max_cluster_size;
}

bool Tiling::is_simt() const {
  return arithmetic_ == Arithmetic::kF32 || arithmetic_ == Arithmetic::kF64;
}

// The most blocks that one multiprocessor runs. Unlike blocks_at_once, this counts on every GPC
// being whole: where one is not, two of these blocks share a multiprocessor, which costs much less
// than a further wave.
std::int64_t Tiling::waves(const Choice& choice) const {
  const int share =
      is_cluster(choice.splits) ? kSmsPerGpc / choice.splits * choice.splits : kSmsPerGpc;
  const int usable = std::max(gpu_.multiprocessors * share / kSmsPerGpc, 1);
  return divide_up(tile_count(choice.tile) * choice.splits, usable);
}

double Tiling::microseconds(const Choice& choice) const {
  const Cost* const tensor_costs = uses_tma_ ? kTmaCosts : kMmaSyncCosts;
  const Cost& cost = (is_simt() ? kSimtCosts : tensor_costs)[choice.tile];
  const double time = cost.of(waves(choice), divide_up(params_.k_tiles, choice.splits)) +
                      (is_cluster(choice.splits) ? kClusterCost : 0);
  if (choice.splits == 1 || is_cluster(choice.splits)) return time;

  const GemmParams& gemm = params_.gemm;
  const double sums = static_cast<double>(gemm.batch.count) * gemm.m * gemm.n;
  return time + kSecondKernelCost +
         sums * choice.splits * size_of(acc_type_) / kPartialSumBytesPerMicrosecond;
}

Tiling::Choice Tiling::choose() const {
  Choice best{};
  double least = std::numeric_limits<double>::infinity();
  for (int tile = 0; tile < kTileCount; ++tile) {
    if (kernel(tile) == nullptr) continue;
    for (const int wanted : kSplitCounts) {
      const bool overfills = tile_count(tile) * wanted > 2 * gpu_.multiprocessors;
      if (overfills && uses_tma_ && wanted > 1) break;
      // No split may be left without a k-tile.
      const Choice choice{tile, divide_up(params_.k_tiles, divide_up(params_.k_tiles, wanted))};
      const double time = microseconds(choice);
      if (time < least && shared_bytes(choice) <= gpu_.shared_bytes) {
        least = time;
        best = choice;
      }
      if (overfills || wanted >= params_.k_tiles) break;
    }
  }
  return best;
}

// The layers of a model repeat a few shapes, and each is looked at when it is queried and again
// when it is emitted. So a thread remembers its latest choices, by all that they depend on.
Tiling::Choice Tiling::recall_or_choose() const {
  constexpr int kRemembered = 8;
  struct Problem {
    std::int64_t m, n, batch;
    int k_tiles;
    Arithmetic arithmetic;
    bool is_im2col, uses_tma;
    GpuInfo gpu;

    bool operator==(const Problem&) const = default;
  };
  struct Recent {
    std::array<Problem, kRemembered> problems;
    std::array<Choice, kRemembered> choices;
    int oldest;
  };
  thread_local Recent recent{};

  const GemmParams& gemm = params_.gemm;
  const Problem problem{gemm.m,      gemm.n,     gemm.batch.count, params_.k_tiles,
                        arithmetic_, is_im2col_, uses_tma_,        gpu_};
  for (int i = 0; i < kRemembered; ++i) {
    if (recent.problems[i] == problem) return recent.choices[i];
  }
  const int slot = std::exchange(recent.oldest, (recent.oldest + 1) % kRemembered);
  recent.problems[slot] = problem;
  return recent.choices[slot] = choose();
}

double Tiling::persistent_microseconds(int tile) const {
  const GemmParams& gemm = params_.gemm;
  const std::int64_t tiles =
      divide_up(gemm.m, kSpecializedRows) * divide_up(gemm.n, kPersistentTiles[tile].columns);
  return kPersistentCosts[tile].of(divide_up(tiles, gpu_.multiprocessors), params_.k_tiles);
}

std::optional<int> Tiling::choose_persistent_tile() const {
  if (!uses_tma_ || !tma_can_move_output(params_.gemm)) return std::nullopt;
  std::optional<int> best;
  double least = microseconds(choice_);
  for (int tile = 0; tile < kPersistentTileCount; ++tile) {
    const double time = persistent_microseconds(tile);
    if (time < least) {
      least = time;
      best = tile;
    }
  }
  return best;
}

double Tiling::microseconds() const {
  const std::optional<int> tile = choose_persistent_tile();
  return tile ? persistent_microseconds(*tile) : microseconds(choice_);
}

std::int64_t Tiling::workspace_bytes() const {
  if (choice_.splits == 1 || params_.is_cluster) return 0;
  const GemmParams& gemm = params_.gemm;
  return choice_.splits * gemm.batch.count * gemm.m * gemm.n * size_of(acc_type_);
}

// Blocks that need a multiprocessor each may start later, which costs brief ones more than crowding
// does.
bool Tiling::gains_from_one_block_per_sm(const Launch& launch) const {
  constexpr double kLongestBriefLoop = 1.7;
  if (launch.blocks > blocks_at_once(gpu_, launch.cluster_size)) return false;
  if (!uses_tma_) return is_simt();
  return kTmaCosts[choice_.tile].per_k_tile * params_.k_tiles_per_split > kLongestBriefLoop;
}

void Tiling::add_tiled(const TiledParams& params, CommandList& commands) const {
  Launch launch{kernel(choice_.tile), tile_count(choice_.tile) * choice_.splits,
                kTiles[choice_.tile].threads(), shared_bytes(choice_),
                params_.is_cluster ? choice_.splits : 1};
  if (gains_from_one_block_per_sm(launch)) limit_to_one_block_per_sm(gpu_, launch);
  if (!uses_tma_) return commands.add(launch, params);
  const Tile& tile = kTiles[choice_.tile];
  commands.add(
      launch,
      TmaGemmParams{make_factor_maps(params.gemm, image(), tile.rows, tile.columns), params});
}

void Tiling::add(void* workspace, CommandList& commands) const {
  if (const std::optional<int> tile = choose_persistent_tile()) {
    return add_persistent_gemm(gpu_, params_.gemm, image(), *tile, commands);
  }
  if (workspace_bytes() == 0) return add_tiled(params_, commands);

  const Elements partial_sums{workspace, acc_type_};
  TiledParams first = params_;
  GemmParams& gemm = first.gemm;
  gemm.output = {{partial_sums, gemm.n % kQuad == 0, 1}, {}, {}, gemm.n};
  first.split_stride = gemm.m * gemm.n;
  for (int d = gemm.batch.rank - 1; d >= 0; --d) {
    gemm.batch.axes[d].strides[kOperandY] = first.split_stride;
    first.split_stride *= gemm.batch.axes[d].size.value;
  }
  add_tiled(first, commands);

  GemmParams second = params_.gemm;
  second.a.elements = partial_sums;
  second.k = choice_.splits;
  commands.add({reduce_split_k_kernel(acc_type_ == TENON_FLOAT64),
                divide_up(first.split_stride, kBlockSize), kBlockSize},
               second);
}

}  // namespace tenon::cuda
