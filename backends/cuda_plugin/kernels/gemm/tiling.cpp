#include "backends/cuda_plugin/kernels/gemm/tiling.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "backends/cuda_plugin/kernels/gemm/bf16x6.hpp"
#include "backends/cuda_plugin/kernels/gemm/patch.hpp"
#include "backends/cuda_plugin/kernels/gemm/persistent.hpp"
#include "backends/cuda_plugin/kernels/gemm/skinny.hpp"

namespace tenon::cuda {
namespace {

constexpr int kSplitCounts[] = {1, 2, 3, 4, 6, 8, 16, 32, 64, 128};

constexpr Cost kSimtCosts[kTileCount] = {
    {3.0, 1.5, 3.0}, {2.0, 1.0, 1.6}, {1.6, 0.5, 0.95}, {1.3, 0.3, 0.52}, {1.0, 0.2, 0.27}};
constexpr Cost kMmaSyncCosts[kTileCount] = {
    {3.4, 1.5, 0.6}, {2.4, 1.0, 0.42}, {1.9, 0.5, 0.3}, {1.5, 0.25, 0.22}, {1.4, 0.2, 0.19}};
constexpr Cost kTmaCosts[kTileCount] = {
    {3.4, 1.8, 0.33}, {2.4, 1.0, 0.22}, {1.9, 0.5, 0.145}, {1.5, 0.25, 0.1}};
constexpr Cost kBf16x6Costs[kBf16x6TileCount] = {
    {3.6, 2.0, 1.17}, {2.9, 1.3, 0.73}, {2.3, 0.6, 0.43}, {1.9, 0.4, 0.31}};
// A multiprocessor with room for two blocks of the BF16x6 GEMM is this much slower with only one.
constexpr double kLoneBlockSlowdown = 1.3;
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

// Moves an operand's start. It has no data yet when its node is only queried.
void advance(Elements& elements, std::int64_t bytes) {
  if (elements.data != nullptr) elements.data = static_cast<char*>(elements.data) + bytes;
}

}  // namespace

bool fits_tiles(const GemmParams& gemm) {
  return std::max({gemm.m, gemm.n, gemm.k * size_of(gemm.a.elements.dtype)}) < kLargestCount;
}

Tiling::Tiling(const GpuInfo& gpu, const tenon_node& node, const GemmParams& gemm,
               const Im2colImage* image)
    : gpu_(gpu),
      arithmetic_(arithmetic_of(gpu, node)),
      acc_type_(backend::widened(node.inputs[0].dtype)),
      is_im2col_(image != nullptr),
      tma_can_load_(gpu.has_wgmma && tma_can_load_factors(gemm, image)),
      uses_tma_(tma_can_load_ && !is_simt()) {
  params_.gemm = gemm;
  if (is_im2col_) params_.image = *image;
  params_.has_constant_b = backend::is_constant(node.inputs[1]);
  params_.has_constant_bias = backend::is_constant(node.inputs[2]);
  params_.k_tiles = divide_up(gemm.k * size_of(node.inputs[0].dtype), kKTileBytes);
  choose_tiles();
  tail_start_ = choose_tail_start();
}

void Tiling::choose_tiles() {
  const GemmParams& gemm = params_.gemm;
  choice_ = recall_or_choose();
  params_.k_tiles_per_split = divide_up(params_.k_tiles, choice_.splits);
  params_.is_cluster = is_cluster(choice_.splits);
  params_.splits = FastDivmod<int>(choice_.splits);
  params_.row_tiles = FastDivmod<int>(divide_up(gemm.m, choice_.shape().rows));
  params_.column_tiles = FastDivmod<int>(divide_up(gemm.n, choice_.shape().columns));
}

const Tile& Tiling::Choice::shape() const {
  return is_bf16x6 ? kBf16x6Tiles[tile] : kTiles[tile];
}

Kernel Tiling::kernel(const Choice& choice) const {
  const int tile = choice.tile;
  if (choice.is_bf16x6) return bf16x6_gemm_kernel(tile);
  if (uses_tma_) return tma_gemm_kernel(arithmetic_, tile);
  switch (arithmetic_) {
    case Arithmetic::kF16: return tiled_f16_kernel(tile, is_im2col_);
    case Arithmetic::kBf16: return tiled_bf16_kernel(tile, is_im2col_);
    case Arithmetic::kTf32: return tiled_tf32_kernel(tile, is_im2col_);
    case Arithmetic::kF32: return tiled_f32_kernel(tile, is_im2col_);
    default: return tiled_f64_kernel(tile, is_im2col_);
  }
}

int Tiling::shared_bytes(const Choice& choice) const {
  const Tile& tile = choice.shape();
  if (choice.is_bf16x6) return bf16x6_shared_bytes(tile);
  const int stages =
      std::min(tile.stages(gpu_.architecture), divide_up(params_.k_tiles, choice.splits));
  return std::max(stages * tile.stage_bytes(), tile.rows * tile.acc_pitch() * size_of(acc_type_));
}

std::int64_t Tiling::tile_count(const Choice& choice) const {
  const GemmParams& gemm = params_.gemm;
  return gemm.batch.count * divide_up(gemm.m, choice.shape().rows) *
         divide_up(gemm.n, choice.shape().columns);
}

bool Tiling::is_cluster(int splits) const {
  return splits > 1 && splits <= gpu_.max_cluster_size;
}

bool Tiling::is_simt() const {
  return arithmetic_ == Arithmetic::kF32 || arithmetic_ == Arithmetic::kF64;
}

std::int64_t Tiling::waves(const Choice& choice) const {
  const std::int64_t blocks = tile_count(choice) * choice.splits;
  const int cluster_size = is_cluster(choice.splits) ? choice.splits : 1;
  if (choice.is_bf16x6) return divide_up(blocks, blocks_at_once(gpu_, cluster_size));
  // The other kernels count on every GPC being whole: where one is not, two of their blocks share a
  // multiprocessor, which costs much less than a further wave.
  const int share = kSmsPerGpc / cluster_size * cluster_size;
  const int usable = std::max(gpu_.multiprocessors * share / kSmsPerGpc, 1);
  return divide_up(blocks, usable);
}

const Cost& Tiling::cost(const Choice& choice) const {
  if (choice.is_bf16x6) return kBf16x6Costs[choice.tile];
  if (is_simt()) return kSimtCosts[choice.tile];
  return (uses_tma_ ? kTmaCosts : kMmaSyncCosts)[choice.tile];
}

double Tiling::microseconds(const Choice& choice) const {
  const std::int64_t tiles = waves(choice);
  Cost each = cost(choice);
  if (choice.is_bf16x6 && tiles < bf16x6_blocks_per_sm(choice.shape())) {
    each.per_k_tile *= kLoneBlockSlowdown;
  }
  const double time = each.of(tiles, divide_up(params_.k_tiles, choice.splits)) +
                      (is_cluster(choice.splits) ? kClusterCost : 0);
  if (choice.splits == 1 || is_cluster(choice.splits)) return time;

  const GemmParams& gemm = params_.gemm;
  const double sums = static_cast<double>(gemm.batch.count) * gemm.m * gemm.n;
  return time + kSecondKernelCost +
         sums * choice.splits * size_of(acc_type_) / kPartialSumBytesPerMicrosecond;
}

bool Tiling::can_use_bf16x6() const {
  const bool is_float32 = arithmetic_ == Arithmetic::kF32 || arithmetic_ == Arithmetic::kTf32;
  const Choice smallest{true, kBf16x6TileCount - 1, 1};
  return is_float32 && gpu_.has_wgmma && params_.gemm.k >= kLeastBf16x6K &&
         tile_count(smallest) < kLargestCount;
}

// The fastest split-K for the choice's kernel and tile.
Tiling::Choice Tiling::choose_splits(Choice choice) const {
  Choice best = choice;
  for (const int wanted : kSplitCounts) {
    const bool overfills = tile_count(choice) * wanted > 2 * gpu_.multiprocessors;
    if (overfills && (uses_tma_ || choice.is_bf16x6)) break;
    // No split may be left without a k-tile.
    choice.splits = divide_up(params_.k_tiles, divide_up(params_.k_tiles, wanted));
    if (microseconds(choice) < microseconds(best)) best = choice;
    if (overfills || wanted >= params_.k_tiles) break;
  }
  return best;
}

Tiling::Choice Tiling::choose() const {
  Choice best{};
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](bool is_bf16x6, int tile) {
    const Choice whole{is_bf16x6, tile, 1};
    if (kernel(whole) == nullptr) return;
    const Choice choice = choose_splits(whole);
    const double time = microseconds(choice);
    if (time < least && shared_bytes(choice) <= gpu_.shared_bytes) {
      least = time;
      best = choice;
    }
  };
  for (int tile = 0; tile < kTileCount; ++tile) {
    consider(false, tile);
  }
  if (can_use_bf16x6()) {
    for (int tile = 0; tile < kBf16x6TileCount; ++tile) {
      consider(true, tile);
    }
  }
  return best;
}

// The layers of a model repeat a few shapes, and each is looked at when it is queried and again
// when it is emitted. So a thread remembers its latest choices, by all that they depend on.
Tiling::Choice Tiling::recall_or_choose() const {
  constexpr int kRemembered = 32;
  struct Problem {
    std::int64_t m, n, batch;
    int k_tiles;
    Arithmetic arithmetic;
    bool is_im2col, tma_can_load, can_use_bf16x6;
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
  const Problem problem{gemm.m,          gemm.n,           gemm.batch.count,
                        params_.k_tiles, arithmetic_,      is_im2col_,
                        tma_can_load_,   can_use_bf16x6(), gpu_};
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

std::optional<int> Tiling::faster_persistent_tile() const {
  const GemmParams& gemm = params_.gemm;
  if (size_of(gemm.a.elements.dtype) != kHalfBytes || !uses_tma_ || !tma_can_move_output(gemm))
    return std::nullopt;
  std::optional<int> best;
  double least = microseconds(choice_);
  for (int tile = 0; tile < kPersistentTileCount; ++tile) {
    if (const double time = persistent_microseconds(tile); time < least) {
      least = time;
      best = tile;
    }
  }
  return best;
}

// The GEMM of some rows alone. For a convolution they must be whole images.
Tiling Tiling::of_rows(std::int64_t first, std::int64_t end) const {
  Tiling part = *this;
  GemmParams& gemm = part.params_.gemm;
  GemmOutput& output = gemm.output;
  const auto skip_rows = [&](Elements& matrix, std::int64_t pitch) {
    advance(matrix, first * pitch * size_of(matrix.dtype));
  };
  if (is_im2col_) {
    advance(gemm.a.elements, first / params_.image.outputs() * params_.image.image_bytes);
  } else {
    skip_rows(gemm.a.elements, gemm.a.pitch);
  }
  skip_rows(output.y, output.y_pitch);
  skip_rows(output.residual, output.residual_pitch);
  gemm.m = end - first;
  part.tail_start_ = 0;
  part.choose_tiles();
  return part;
}

// Only the waves of the BF16x6 GEMM take so long that a second launch pays.
std::int64_t Tiling::choose_tail_start() const {
  const GemmParams& gemm = params_.gemm;
  if (!choice_.is_bf16x6 || gemm.batch.count > 1) return 0;
  const std::int64_t unit = is_im2col_ ? params_.image.outputs() : 1;
  std::int64_t best = 0;
  double least = microseconds(choice_) - kSecondKernelCost;
  for (int tile = 0; tile < kBf16x6TileCount; ++tile) {
    const Choice whole{true, tile, 1};
    const Tile& shape = whole.shape();
    if (bf16x6_blocks_per_sm(shape) > 1) continue;
    const std::int64_t in_full_waves =
        tile_count(whole) / gpu_.multiprocessors * gpu_.multiprocessors;
    const std::int64_t rows = in_full_waves / divide_up(gemm.n, shape.columns) * shape.rows;
    const std::int64_t start = rows / unit * unit;
    if (start == 0 || start >= gemm.m) continue;
    const double time = of_rows(0, start).microseconds() + of_rows(start, gemm.m).microseconds();
    if (time < least) {
      least = time;
      best = start;
    }
  }
  return best;
}

double Tiling::microseconds() const {
  if (tail_start_ != 0) return head().microseconds() + tail().microseconds();
  const std::optional<int> tile = faster_persistent_tile();
  return tile ? persistent_microseconds(*tile) : microseconds(choice_);
}

std::int64_t Tiling::workspace_bytes() const {
  if (tail_start_ != 0) return std::max(head().workspace_bytes(), tail().workspace_bytes());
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

void Tiling::add_bf16x6(const TiledParams& params, CommandList& commands) const {
  const Tile& tile = choice_.shape();
  const int work_tiles = tile_count(choice_) * choice_.splits;
  const int resident = gpu_.multiprocessors * bf16x6_blocks_per_sm(tile);
  const Launch launch{
      kernel(choice_), params.is_cluster ? work_tiles : std::min(work_tiles, resident),
      bf16x6_threads(tile), shared_bytes(choice_), params.is_cluster ? choice_.splits : 1};
  const Quads& y = params.gemm.output.y;
  Bf16x6Params all{.work_tiles = work_tiles,
                   .uses_tma = tma_can_load_,
                   .is_im2col = is_im2col_,
                   .stores_rows = !params.is_cluster && y.dtype == TENON_FLOAT32 && y.is_vector &&
                                  params.gemm.n % kQuad == 0,
                   .tiled = params};
  if (tma_can_load_)
    all.factors = make_factor_maps(params.gemm, image(), {tile.rows, tile.columns});
  commands.add(launch, all);
}

void Tiling::add_tiled(const TiledParams& params, CommandList& commands) const {
  if (choice_.is_bf16x6) return add_bf16x6(params, commands);
  const Tile& tile = choice_.shape();
  Launch launch{kernel(choice_), tile_count(choice_) * choice_.splits, tile.threads(),
                shared_bytes(choice_), params_.is_cluster ? choice_.splits : 1};
  if (gains_from_one_block_per_sm(launch)) limit_to_one_block_per_sm(gpu_, launch);
  if (!uses_tma_) return commands.add(launch, params);
  const FactorBoxes boxes{.rows = tile.rows,
                          .columns = tile.columns,
                          .has_short_edges = true,
                          .rounds_to_tf32 = arithmetic_ == Arithmetic::kTf32};
  commands.add(launch, TmaGemmParams{make_factor_maps(params.gemm, image(), boxes), params});
}

void Tiling::add_tiles(void* workspace, CommandList& commands) const {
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

void Tiling::add(void* workspace, CommandList& commands) const {
  if (tail_start_ != 0) {
    head().add(workspace, commands);
    return tail().add(workspace, commands);
  }
  if (is_im2col_ && try_to_add_patch_convolution(gpu_, params_, commands)) return;
  if (!is_im2col_ && try_to_add_skinny_gemm(gpu_, params_, commands)) return;
  if (const std::optional<int> tile = faster_persistent_tile())
    return add_persistent_gemm(gpu_, params_.gemm, image(), *tile, commands);
  add_tiles(workspace, commands);
}

}  // namespace tenon::cuda
