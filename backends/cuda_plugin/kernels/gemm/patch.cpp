// Decides whether the patch convolution suits an implicit GEMM, and sets up its launch.
#include "backends/cuda_plugin/kernels/gemm/patch.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"

namespace tenon::cuda {
namespace {

constexpr int kWarpsPerTile = kWarpgroupThreads / kWarpSize;
constexpr int kLeastWarpgroups = 2;  // So that one multiplies while another stores.
constexpr int kSwizzleBytes = 8 * kKTileBytes;
constexpr int kBarrierBytes = kSwizzleBytes;  // The mbarriers, and the padding after them.

std::int64_t patch_side(const Im2colImage::Axis& axis, int outputs, std::int64_t taps) {
  return outputs + (taps - 1) * axis.dilation;
}

std::optional<PatchShape> choose_patch_shape(const GpuInfo& gpu, const TiledParams& params) {
  const GemmParams& gemm = params.gemm;
  const Im2colImage& image = params.image;
  if (!gpu.has_wgmma || size_of(gemm.a.elements.dtype) != kHalfBytes || gemm.batch.count != 1 ||
      gemm.n > kWidePatchColumns || image.height.stride != 1 || image.width.stride != 1 ||
      !has_whole_octets(gemm) || !tma_can_load_patches(gemm, image)) {
    return std::nullopt;
  }
  PatchShape shape{};
  shape.columns = gemm.n <= kNarrowPatchColumns ? kNarrowPatchColumns : kWidePatchColumns;
  shape.panels = divide_up(image.channel_bytes, kKTileBytes);
  shape.tile_height = image.height.outputs.value == 1 ? 1 : kWarpsPerTile;
  shape.tile_width = kWarpsPerTile / shape.tile_height * kPatchWarpPixels;

  const std::int64_t height = patch_side(image.height, shape.tile_height, image.window_height);
  const std::int64_t width = patch_side(image.width, shape.tile_width, image.window_width.value);
  if (std::max(height, width) > kLongestBoxSide) return std::nullopt;
  shape.patch_height = height;
  shape.patch_width = width;
  shape.stage_bytes = round_up(height * width * kKTileBytes, kSwizzleBytes);

  const std::int64_t weight_bytes = std::int64_t{image.window_height} * image.window_width.value *
                                    shape.panels * shape.columns * kKTileBytes;
  const std::int64_t room =
      (gpu.shared_bytes - kBarrierBytes - weight_bytes) / (kPatchStages * shape.stage_bytes);
  if (room < kLeastWarpgroups) return std::nullopt;
  shape.weight_bytes = weight_bytes;
  shape.warpgroups = std::min<std::int64_t>(room, kMostPatchWarpgroups);
  return shape;
}

struct PatchTiles {
  PatchTiles(const TiledParams& params, const PatchShape& shape)
      : down(divide_up(params.image.height.outputs.value, shape.tile_height)),
        across(divide_up(params.image.width.outputs.value, shape.tile_width)),
        count(params.gemm.m / params.image.outputs() * down * across) {}

  int down, across, count;
};

// Each block loads all the weights, which takes more than one tile to repay. Over a whole panel of
// channels, an implicit GEMM is as fast for a few taps.
bool beats_implicit_gemm(const GpuInfo& gpu, const TiledParams& params, const PatchTiles& tiles) {
  constexpr double kLeastTilesPerBlock = 1.25;
  constexpr int kLeastTapsForWholePanels = 7;
  const Im2colImage& image = params.image;
  const int taps = image.window_height * image.window_width.value;
  const int least_taps = image.channel_bytes < kKTileBytes ? 2 : kLeastTapsForWholePanels;
  const bool fills_half =
      2 * params.gemm.m >= std::int64_t{tiles.count} * kWarpsPerTile * kPatchWarpPixels;
  return fills_half && taps >= least_taps &&
         tiles.count >= kLeastTilesPerBlock * gpu.multiprocessors;
}

}  // namespace

bool try_to_add_patch_convolution(const GpuInfo& gpu, const TiledParams& params,
                                  CommandList& commands) {
  const GemmParams& gemm = params.gemm;
  const std::optional<PatchShape> fitting = choose_patch_shape(gpu, params);
  if (!fitting) return false;
  const PatchShape& shape = *fitting;
  const PatchTiles tiles(params, shape);
  if (!beats_implicit_gemm(gpu, params, tiles)) return false;
  commands.add(
      {patch_convolution_kernel(gemm.a.elements.dtype, shape.columns),
       std::min(tiles.count, gpu.multiprocessors), shape.warpgroups * kWarpgroupThreads,
       shape.shared_bytes()},
      PatchParams{make_patch_map(gemm, params.image, shape.patch_height, shape.patch_width), shape,
                  params.image, FastDivmod<int>(tiles.across), FastDivmod<int>(tiles.down),
                  tiles.count, static_cast<int>(gemm.n), params.has_constant_b, gemm.b,
                  gemm.output});
  return true;
}

}  // namespace tenon::cuda
