#include "backends/cuda_plugin/kernels/convolution/halo.hpp"

#include <algorithm>
#include <cmath>

#include "backends/cuda_plugin/kernels/gemm/operands.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

int spacing_of(const tenon_node& node, int axis) {
  const tenon_window& window = node.params.convolution->window;
  return static_cast<int>(window.stride[axis] == 1 ? window.dilation[axis] : 1);
}

HaloAxis describe_axis(const tenon_node& node, int axis, int tile) {
  const tenon_window& window = node.params.convolution->window;
  const tenon_operand& x = node.inputs[0];
  HaloAxis made{.inputs = static_cast<int>(x.shape[2 + axis]),
                .outputs = static_cast<int>(node.outputs[0].shape[2 + axis]),
                .taps = static_cast<int>(window.size[axis]),
                .stride = static_cast<int>(window.stride[axis]),
                .padding = static_cast<int>(window.pad_before[axis]),
                .spacing = spacing_of(node, axis),
                .tile = FastDivmod<int>(tile),
                .x_bytes = stride_of(x, 2 + axis) * size_of(x.dtype)};
  made.dilation = static_cast<int>(window.dilation[axis] / made.spacing);
  made.phases = FastDivmod<int>(std::min(made.spacing, made.outputs));
  made.tiles = FastDivmod<int>(made.phases.value * divide_up(phase_length(node, axis), tile));
  made.extent = FastDivmod<int>((tile - 1) * made.stride + (made.taps - 1) * made.dilation + 1);
  return made;
}

}  // namespace

bool fits_halo_tiles(const tenon_node& node) {
  constexpr std::int64_t kLongestSide = std::int64_t{1} << 28;
  constexpr std::int64_t kLongestReach = 1 << 12;  // Within a tile.
  constexpr std::int64_t kLongestStride = 64;
  constexpr std::int64_t kLargestDilation = 1 << 16;
  const tenon_window& window = node.params.convolution->window;
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  if (x.rank != 4 || x.dtype == TENON_FLOAT64) return false;
  for (int s = 0; s < 2; ++s) {
    if (window.pad_before[s] + x.shape[2 + s] + window.pad_after[s] > kLongestSide ||
        window.stride[s] > kLongestStride || window.dilation[s] > kLargestDilation ||
        window.size[s] * window.dilation[s] / spacing_of(node, s) > kLongestReach) {
      return false;
    }
  }
  return std::max({x.shape[1], y.shape[1], element_count(y) / y.shape[1],
                   pixel_pitch(y).value_or(0), pixel_pitch(node.inputs[3]).value_or(0)}) <=
         kLongestSide;
}

int phase_length(const tenon_node& node, int axis) {
  return static_cast<int>(divide_up(node.outputs[0].shape[2 + axis], spacing_of(node, axis)));
}

HaloShape choose_halo_shape(const tenon_node& node, int runs, int run, int slab_chunks) {
  const int runs_in_row = divide_up(phase_length(node, 1), run);
  const int square = static_cast<int>(std::lround(std::sqrt(static_cast<double>(runs) / run)));
  const int rows = even_part(phase_length(node, 0), runs / even_part(runs_in_row, square));
  return {rows, run * even_part(runs_in_row, runs / rows), slab_chunks};
}

HaloParams describe_halo(const tenon_node& node, const HaloShape& shape) {
  const tenon_operand& x = node.inputs[0];
  const int channel_bytes = static_cast<int>(x.shape[1] * size_of(x.dtype));
  const int slab_bytes = shape.slab_chunks * kChunkBytes;
  const HaloAxis across = describe_axis(node, 1, shape.columns);
  return {.down = describe_axis(node, 0, shape.rows),
          .across = across,
          .slabs = FastDivmod<int>(divide_up(channel_bytes, slab_bytes)),
          .slab_chunks = FastDivmod<int>(shape.slab_chunks),
          .pixel_bytes = slab_bytes,
          .row_bytes = across.extent.value * slab_bytes,
          .x = static_cast<const char*>(x.data),
          .image_bytes = stride_of(x, 0) * size_of(x.dtype),
          .channel_bytes = channel_bytes,
          .is_aligned = is_aligned(x.data, kChunkBytes),
          .weights = static_cast<const char*>(node.inputs[1].data),
          .has_constant_weights = backend::is_constant(node.inputs[1]),
          .channels = static_cast<int>(node.outputs[0].shape[1]),
          .output = convolution_output(node, kQuad)};
}

void share_out_load(HaloParams& params, int threads) {
  const int rows = params.down.extent.value;
  const int row_chunks = params.across.extent.value * params.slab_chunks.value;
  params.copier_rows = divide_up(rows, std::max(threads / row_chunks, 1));
  params.copiers = row_chunks * divide_up(rows, params.copier_rows);
}

std::int64_t block_count(const tenon_node& node, const HaloParams& params) {
  return node.outputs[0].shape[0] * params.down.tiles.value * params.across.tiles.value *
         params.slabs.value;
}

}  // namespace tenon::cuda
