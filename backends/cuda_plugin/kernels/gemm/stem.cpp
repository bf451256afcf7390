// Recognises a stem convolution, and sets up its packing and its repair (see stem.hpp).
#include "backends/cuda_plugin/kernels/gemm/stem.hpp"

#include <bit>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"

namespace tenon::cuda {
namespace {

// These limits are far beyond any real stem, and within what RowPairs and 32-bit indices hold.
constexpr std::int64_t kLongestWindow = 128;
constexpr std::int64_t kLongestStemSide = 1 << 15;
constexpr std::int64_t kMostChunks = std::int64_t{1} << 30;

constexpr std::uint16_t kFloat16Exponent = 0x7c00;
constexpr std::uint16_t kBfloat16Exponent = 0x7f80;

RowPairs row_pairs(std::int64_t top, std::int64_t left, std::int64_t pairs, std::int64_t width) {
  RowPairs layout{kPackedRowPairs};
  layout.top = top;
  layout.left = left;
  layout.pairs = pairs;
  layout.width = width;
  return layout;
}

RowPairs weight_layout(const tenon_node& node) {
  const tenon_window& window = node.params.convolution->window;
  return row_pairs(0, 0, divide_up(window.size[0], 2), round_up(window.size[1], kChunksPerKTile));
}

RowPairs x_layout(const tenon_node& node) {
  const tenon_window& window = node.params.convolution->window;
  const tenon_operand& y = node.outputs[0];
  const RowPairs taps = weight_layout(node);
  return row_pairs(window.pad_before[0], window.pad_before[1],
                   (y.shape[2] - 1) * window.stride[0] / 2 + taps.pairs,
                   (y.shape[3] - 1) * window.stride[1] + taps.width);
}

std::int64_t chunk_count(const tenon_operand& operand, RowPairs layout) {
  return operand.shape[0] * layout.pairs * layout.width;
}

}  // namespace

bool is_stem(const tenon_node& node) {
  const tenon_operand& x = node.inputs[0];
  const tenon_window& window = node.params.convolution->window;
  if (x.rank != 4 || size_of(x.dtype) != 2 || x.shape[1] > kStemChannels ||
      node.params.convolution->groups != 1 || window.stride[0] % 2 != 0) {
    return false;
  }
  for (int s = 0; s < 2; ++s) {
    if (window.dilation[s] != 1 || x.shape[2 + s] > kLongestStemSide ||
        std::max({window.size[s], window.stride[s], window.pad_before[s], window.pad_after[s]}) >
            kLongestWindow) {
      return false;
    }
  }
  return std::max(chunk_count(x, x_layout(node)),
                  chunk_count(node.inputs[1], weight_layout(node))) < kMostChunks;
}

void want_row_pairs(const tenon_node& node, tenon_needs& needs) {
  const RowPairs layouts[] = {x_layout(node), weight_layout(node)};
  for (int i = 0; i < 2; ++i) {
    needs.inputs[i].packed_format = std::bit_cast<std::uint64_t>(layouts[i]);
    const std::int64_t chunks = chunk_count(node.inputs[i], layouts[i]);
    needs.inputs[i].packed_bytes = chunks * kChunkBytes + divide_up(chunks, kBlockSize);
  }
}

void add_pair_rows(const tenon_node& pack, CommandList& commands) {
  const tenon_operand& x = pack.inputs[0];
  const auto layout = std::bit_cast<RowPairs>(pack.params.pack->format);
  PairRowsParams params{static_cast<const std::uint16_t*>(x.data),
                        pack.outputs[0].data,
                        chunk_count(x, layout),
                        FastDivmod<int>(layout.pairs),
                        FastDivmod<int>(layout.width),
                        layout.top,
                        layout.left,
                        static_cast<int>(x.shape[1]),
                        static_cast<int>(x.shape[2]),
                        static_cast<int>(x.shape[3])};
  std::copy_n(x.strides, x.rank, params.strides);
  params.exponent_bits = x.dtype == TENON_FLOAT16 ? kFloat16Exponent : kBfloat16Exponent;
  commands.add({pair_rows_kernel(), divide_up(params.chunks, kBlockSize), kBlockSize}, params);
}

void add_redo_rows(const tenon_node& node, const GemmOutput& output, CommandList& commands) {
  const tenon_window& window = node.params.convolution->window;
  const tenon_operand& y = node.outputs[0];
  const RedoRowsParams params{
      elements_of(node.inputs[0]),
      elements_of(node.inputs[1]),
      x_layout(node),
      weight_layout(node),
      chunk_count(node.inputs[0], x_layout(node)),
      {static_cast<int>(window.size[0]), static_cast<int>(window.size[1])},
      {static_cast<int>(window.stride[0]), static_cast<int>(window.stride[1])},
      static_cast<int>(y.shape[0] * y.shape[2]),
      static_cast<int>(y.shape[3]),
      static_cast<int>(y.shape[1]),
      FastDivmod<int>(y.shape[2]),
      output};
  commands.add({redo_rows_kernel(), divide_up(params.rows, kBlockSize / kWarpSize), kBlockSize},
               params);
}

Im2colImage stem_image(const tenon_node& node) {
  const tenon_window& window = node.params.convolution->window;
  const tenon_operand& y = node.outputs[0];
  const RowPairs x = x_layout(node);
  const RowPairs taps = weight_layout(node);
  const std::int64_t pair_bytes = std::int64_t{x.width} * kChunkBytes;
  const Im2colImage::Axis height{
      x.pairs,   static_cast<int>(window.stride[0] / 2), 1, 0, FastDivmod<int>(y.shape[2]),
      pair_bytes};
  const Im2colImage::Axis width{static_cast<int>(y.shape[3]),  1, 1, 0, FastDivmod<int>(y.shape[3]),
                                window.stride[1] * kChunkBytes};
  return {height,
          width,
          x.pairs * pair_bytes,
          taps.width * kChunkBytes,
          taps.pairs,
          FastDivmod<int>(1),
          FastDivmod<int>(taps.width)};
}

}  // namespace tenon::cuda
