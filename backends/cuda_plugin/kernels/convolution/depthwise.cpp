// Chooses the tiles of a depthwise convolution, from its shape and the GPU alone.
#include "backends/cuda_plugin/kernels/convolution/depthwise.hpp"

#include <algorithm>
#include <optional>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr int kBankBytes = 128;  // Of all the banks of shared memory.

struct DepthwisePlan {
  Launch launch;
  DepthwiseParams params;
};

// What a tile should be like, if the image and shared memory allow it.
struct Preference {
  int run;
  int slab_chunks;
  int thread_runs;  // The runs of a tile, times the quads of its slab.
};

int padded_channels(const tenon_operand& weight) {
  return static_cast<int>(round_up(weight.shape[0], kQuad));
}

// Longer runs load and convert less, but need more outputs to fill the GPU.
Preference prefer(const GpuInfo& gpu, const tenon_node& node) {
  constexpr int kSlabChannels = 32;
  constexpr std::int64_t kLeastQuadsForMiddleRuns = 400;  // On each multiprocessor.
  constexpr std::int64_t kLeastQuadsForLongRuns = 1024;
  constexpr std::int64_t kLeastQuadsForTwoRunsEach = 16384;
  const std::int64_t quads = element_count(node.outputs[0]) / kQuad / gpu.multiprocessors;
  const int width = phase_length(node, 1);
  int run = kShortRun;
  const auto consider = [&](int longer, std::int64_t least_quads) {
    const bool wastes_little = 4 * round_up(width, longer) <= 5 * round_up(width, run);
    if (quads >= least_quads && wastes_little) run = longer;
  };
  consider(kMiddleRun, kLeastQuadsForMiddleRuns);
  // With a stride, the longest runs would need too wide a tile.
  if (node.params.convolution->window.stride[1] == 1) consider(kLongRun, kLeastQuadsForLongRuns);
  return {run, kSlabChannels / elements_per_chunk(node.inputs[0]),
          kMostDepthwiseThreads * (quads >= kLeastQuadsForTwoRunsEach ? 2 : 1)};
}

// Pads the rows so that the slabs of neighbouring rows of outputs follow each other in the banks.
int conflict_free_row_bytes(const HaloParams& halo) {
  for (int bytes = halo.row_bytes; bytes < halo.row_bytes + kBankBytes; bytes += kChunkBytes) {
    if ((bytes * halo.down.stride - halo.pixel_bytes) % kBankBytes == 0) return bytes;
  }
  return halo.row_bytes;
}

// Nothing if a tile would take more shared memory than `most_bytes`.
std::optional<DepthwisePlan> try_tiles(const tenon_node& node, const Preference& wanted,
                                       int most_bytes) {
  const tenon_operand& x = node.inputs[0];
  const int chunks = static_cast<int>(divide_up(x.shape[1], elements_per_chunk(x)));
  // Pairs of chunks are whole sectors.
  const int slab_chunks =
      std::min({round_up(even_part(chunks, wanted.slab_chunks), 2), wanted.slab_chunks, chunks});
  const int slab_quads = slab_chunks * elements_per_chunk(x) / kQuad;
  const HaloShape shape = choose_halo_shape(node, std::max(wanted.thread_runs / slab_quads, 1),
                                            wanted.run, slab_chunks);
  HaloParams halo = describe_halo(node, shape);
  halo.row_bytes = conflict_free_row_bytes(halo);
  const std::int64_t tile_start =
      (1 + element_count(node.inputs[1], 2, 4)) * slab_quads * kChunkBytes;
  const std::int64_t bytes = tile_start + std::int64_t{halo.down.extent.value} * halo.row_bytes;
  if (bytes > most_bytes) return std::nullopt;

  const int runs = shape.rows * shape.columns / wanted.run;
  const int runs_at_once = even_part(runs, kMostDepthwiseThreads / slab_quads);
  share_out_load(halo, runs_at_once * slab_quads);
  return DepthwisePlan{{depthwise_convolution_kernel(x.dtype, wanted.run), block_count(node, halo),
                        runs_at_once * slab_quads, static_cast<int>(bytes)},
                       {halo, padded_channels(node.inputs[1]) / kQuad, FastDivmod<int>(slab_quads),
                        runs, runs_at_once, static_cast<int>(tile_start)}};
}

// Large windows and strides get narrower slabs, and then smaller tiles.
std::optional<DepthwisePlan> plan_depthwise(const GpuInfo& gpu, const tenon_node& node) {
  constexpr int kMostBytes = 56 << 10;  // Four blocks share one of Hopper's multiprocessors.
  constexpr int kLeastGoodSlab = 4;
  Preference wanted = prefer(gpu, node);
  while (true) {
    if (auto plan = try_tiles(node, wanted, std::min(kMostBytes, gpu.shared_bytes))) return plan;
    const bool is_tile_large = wanted.thread_runs > kMostDepthwiseThreads;
    if (wanted.slab_chunks > (is_tile_large ? kLeastGoodSlab : 1)) {
      wanted.slab_chunks /= 2;
    } else if (wanted.thread_runs == 1) {
      return std::nullopt;
    }
    wanted.thread_runs = std::max(wanted.thread_runs / 2, 1);
  }
}

}  // namespace

bool query_depthwise(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  const tenon_operand& weight = node.inputs[1];
  const bool is_depthwise =
      weight.shape[1] == 1 && weight.shape[0] == node.params.convolution->groups;
  if (!is_depthwise || !fits_halo_tiles(node) || !plan_depthwise(gpu, node)) return false;
  want_aligned_pixels(node.inputs[0], needs.inputs[0]);
  needs.inputs[1].packed_format = kPackedTaps;
  needs.inputs[1].packed_bytes =
      element_count(weight, 2, 4) * padded_channels(weight) * sizeof(float);
  return true;
}

void add_depthwise(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const DepthwisePlan plan = plan_depthwise(gpu, node).value();
  commands.add(plan.launch, plan.params);
}

void add_pack_taps(const tenon_node& pack, CommandList& commands) {
  const tenon_operand& weight = pack.inputs[0];
  const PackTapsParams params{.weight = elements_of(weight),
                              .channel_stride = weight.strides[0],
                              .down_stride = weight.strides[2],
                              .across_stride = weight.strides[3],
                              .channels = static_cast<int>(weight.shape[0]),
                              .padded_channels = padded_channels(weight),
                              .window_width = static_cast<int>(weight.shape[3]),
                              .taps = static_cast<int>(element_count(weight, 2, 4)),
                              .packed = static_cast<float*>(pack.outputs[0].data)};
  const std::int64_t count = std::int64_t{params.taps} * params.padded_channels;
  commands.add({pack_taps_kernel(), divide_up(count, kBlockSize), kBlockSize}, params);
}

}  // namespace tenon::cuda
