// Decides which convolutions are narrow and chooses their tiles, from the shapes and the GPU alone.
#include "backends/cuda_plugin/kernels/convolution/narrow.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"
#include "backends/cuda_plugin/kernels/gemm/stem.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr int kMostBandBytes = 96 << 10;
constexpr int kMostTileBytes = 112 << 10;  // Two blocks share one of Hopper's multiprocessors.
constexpr int kSlabChunks = 4;

struct NarrowPlan {
  Launch launch;
  NarrowParams params;
};

bool has_tensor_cores(const GpuInfo& gpu, tenon_dtype dtype) {
  return dtype == TENON_FLOAT16 || gpu.architecture >= kAmpere;
}

bool is_better_unfolded(const tenon_operand& weight, std::int64_t groups) {
  constexpr std::int64_t kMostChannels = 4;
  constexpr std::int64_t kMostInputs = 64;
  return groups == 1 && weight.shape[1] <= kMostChannels && element_count(weight, 2, 4) > 1 &&
         element_count(weight, 1, 4) <= kMostInputs;
}

// Wider groups fill the tiles of an implicit GEMM, unless their chunks are not whole.
bool is_narrow(const tenon_node& node) {
  const tenon_operand& weight = node.inputs[1];
  const std::int64_t groups = node.params.convolution->groups;
  const std::int64_t outputs = weight.shape[0] / groups;
  if (element_count(weight) / groups > kMostBandBytes) return false;
  if (groups > 1)
    return outputs <= 2 * kPanelColumns || weight.shape[1] % elements_per_chunk(weight) != 0;
  return is_better_unfolded(weight, groups) ||
         (outputs <= kPanelColumns && element_count(weight, 2, 4) > 1 && !is_stem(node));
}

struct NarrowCut {
  int slab_bands;
  int pixels;  // The most in a tile.
};

// Nothing if a tile would take more shared memory than `most_bytes`.
std::optional<NarrowPlan> try_tiles(const tenon_node& node, const BandLayout& layout,
                                    const NarrowCut& cut, int most_bytes) {
  const tenon_operand& x = node.inputs[0];
  const HaloShape shape = choose_halo_shape(node, cut.pixels, 1, cut.slab_bands * layout.chunks);
  const int tile_pixels = shape.rows * shape.columns;
  const int slab_panels = cut.slab_bands * layout.panels;
  NarrowParams params{.halo = describe_halo(node, shape),
                      .layout = layout,
                      .slab_bands = cut.slab_bands,
                      .band_chunks = FastDivmod<int>(layout.chunks),
                      .band_panels = FastDivmod<int>(layout.panels),
                      .slab_panels = FastDivmod<int>(slab_panels),
                      .window_width = FastDivmod<int>(node.inputs[1].shape[3]),
                      .window_taps = FastDivmod<int>(element_count(node.inputs[1], 2, 4)),
                      .tile_pixels = FastDivmod<int>(tile_pixels),
                      .tasks = slab_panels * divide_up(tile_pixels, kStripFragments * kMmaRows),
                      .x_channel_bytes = stride_of(x, 1) * size_of(x.dtype)};
  HaloParams& halo = params.halo;
  halo.output = convolution_output(node, layout.bands > 1 ? layout.outputs : kQuad);
  // An odd pitch keeps the eight rows of an ldmatrix in different banks.
  halo.pixel_bytes = (shape.slab_chunks | 1) * kChunkBytes;
  const std::int64_t columns = layout.is_unfolded ? shape.columns : halo.across.extent.value;
  const std::int64_t rows = layout.is_unfolded ? shape.rows : halo.down.extent.value;

  std::int64_t bytes = cut.slab_bands * layout.band_bytes();
  const auto reserve = [&](std::int64_t count, std::int64_t size) {
    return static_cast<int>(std::exchange(bytes, bytes + round_up(count * size, kChunkBytes)));
  };
  params.offsets_start = reserve(2 * layout.steps, sizeof(int));
  params.bias_start = reserve(slab_panels * kPanelColumns, sizeof(float));
  params.unfolded_start = reserve(layout.is_unfolded ? layout.chunks * elements_per_chunk(x) : 0,
                                  sizeof(UnfoldedInput));
  params.tile_start = reserve(rows * columns, halo.pixel_bytes);
  if (bytes > most_bytes) return std::nullopt;

  halo.row_bytes = static_cast<int>(columns * halo.pixel_bytes);
  params.window_row_bytes = halo.row_bytes * (layout.is_unfolded ? 1 : halo.down.stride);
  params.window_column_bytes = halo.pixel_bytes * (layout.is_unfolded ? 1 : halo.across.stride);
  const int threads = kWarpSize * std::max(even_part(params.tasks, kBlockSize / kWarpSize), 4);
  share_out_load(halo, threads);
  const bool allows_tf32 = (node.flags & TENON_NODE_ALLOW_TF32) != 0;
  return NarrowPlan{{narrow_convolution_kernel(x.dtype, allows_tf32), block_count(node, halo),
                     threads, static_cast<int>(bytes)},
                    params};
}

// Small tiles fill the GPU, and large ones have less halo. With a stride, their inputs soon take
// too much shared memory.
int tile_pixels_for(const GpuInfo& gpu, const tenon_node& node, const BandLayout& layout) {
  constexpr int kSmallTile = 64;
  constexpr int kLargeTile = 256;
  constexpr std::int64_t kLeastFragmentsForLargeTiles = 64;  // On each multiprocessor.
  const tenon_operand& y = node.outputs[0];
  const std::int64_t fragments =
      element_count(y) / y.shape[1] / kMmaRows * layout.bands * layout.panels;
  const bool is_compact = layout.is_unfolded || node.params.convolution->window.stride[1] == 1;
  const bool is_large = fragments >= kLeastFragmentsForLargeTiles * gpu.multiprocessors;
  return is_large && is_compact ? kLargeTile : kSmallTile;
}

std::optional<NarrowPlan> plan_narrow(const GpuInfo& gpu, const tenon_node& node) {
  const BandLayout layout(node.inputs[1], node.params.convolution->groups);
  if (layout.band_bytes() > kMostBandBytes) return std::nullopt;
  NarrowCut cut{even_part(layout.bands, kSlabChunks / layout.chunks),
                tile_pixels_for(gpu, node, layout)};
  for (; cut.pixels >= kMmaRows; cut.pixels /= 2) {
    if (auto plan = try_tiles(node, layout, cut, std::min(gpu.shared_bytes, kMostTileBytes)))
      return plan;
    cut.slab_bands = 1;
  }
  return std::nullopt;
}

}  // namespace

BandLayout::BandLayout(const tenon_operand& weight, std::int64_t groups)
    : is_unfolded(is_better_unfolded(weight, groups)),
      element_bytes(size_of(weight.dtype)),
      group_inputs(static_cast<int>(element_count(weight, 1, is_unfolded ? 4 : 2))),
      group_outputs(static_cast<int>(weight.shape[0] / groups)),
      taps(static_cast<int>(element_count(weight, 1, 4) / group_inputs)) {
  const int chunk = elements_per_chunk(weight);
  const int aligned_groups = chunk / std::gcd(chunk, group_inputs);
  const int filling_groups = std::max(kPanelColumns / group_outputs / aligned_groups, 1);
  const int band_groups = std::min(aligned_groups * filling_groups, static_cast<int>(groups));
  bands = static_cast<int>(divide_up(groups, band_groups));
  outputs = band_groups * group_outputs;
  chunks = divide_up(band_groups * group_inputs, chunk);
  panels = divide_up(outputs, kPanelColumns);
  steps = divide_up(taps * chunks, 2);
}

bool query_narrow(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  if (!fits_halo_tiles(node) || !has_tensor_cores(gpu, node.inputs[0].dtype) || !is_narrow(node))
    return false;
  const std::optional<NarrowPlan> plan = plan_narrow(gpu, node);
  if (!plan) return false;
  const BandLayout& layout = plan->params.layout;
  if (!layout.is_unfolded) want_aligned_pixels(node.inputs[0], needs.inputs[0]);
  needs.inputs[1].packed_format = kPackedBands | node.params.convolution->groups << kFormatKindBits;
  needs.inputs[1].packed_bytes = layout.bands * layout.band_bytes();
  return true;
}

void add_narrow(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const NarrowPlan plan = plan_narrow(gpu, node).value();
  commands.add(plan.launch, plan.params);
}

void add_pack_bands(const tenon_node& pack, CommandList& commands) {
  const tenon_operand& weight = pack.inputs[0];
  const auto groups = static_cast<std::int64_t>(pack.params.pack->format >> kFormatKindBits);
  PackBandsParams params{.layout = {weight, groups},
                         .weight = static_cast<const char*>(weight.data),
                         .count = element_count(weight),
                         .inputs = static_cast<int>(weight.shape[1]),
                         .window_width = static_cast<int>(weight.shape[3]),
                         .taps = static_cast<int>(element_count(weight, 2, 4)),
                         .packed = static_cast<char*>(pack.outputs[0].data)};
  for (int d = 0; d < weight.rank; ++d) {
    params.strides[d] = stride_of(weight, d) * size_of(weight.dtype);
  }
  add_clear(params.packed, params.layout.bands * params.layout.band_bytes(), commands);
  commands.add({pack_bands_kernel(), divide_up(params.count, kBlockSize), kBlockSize}, params);
}

}  // namespace tenon::cuda
