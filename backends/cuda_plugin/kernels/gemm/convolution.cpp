// Chooses the kernel for a convolution node. Most are implicit GEMMs, with a row for each output
// pixel and a matrix for each group. Depthwise and narrow ones go to kernels/convolution, and those
// that fit nowhere else to the direct kernel of window.cu.
#include <algorithm>
#include <array>
#include <cstdint>

#include "backends/cuda_plugin/kernels/convolution/depthwise.hpp"
#include "backends/cuda_plugin/kernels/convolution/narrow.hpp"
#include "backends/cuda_plugin/kernels/copy.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"
#include "backends/cuda_plugin/kernels/gemm/stem.hpp"
#include "backends/cuda_plugin/kernels/gemm/tiling.hpp"
#include "backends/cuda_plugin/kernels/window.hpp"

namespace tenon::cuda {
namespace {

constexpr int kImageRank = 4;
constexpr std::int64_t kLongestSide = std::int64_t{1} << 28;

class Convolution {
 public:
  explicit Convolution(const tenon_node& node)
      : node_(node),
        params_(*node.params.convolution),
        x_(node.inputs[0]),
        weight_(node.inputs[1]),
        y_(node.outputs[0]),
        padded_channels_(round_up(weight_.shape[1], elements_per_chunk(x_))) {}

  // Whether its groups of channels would have to be padded, to start on chunks.
  bool has_ragged_groups() const {
    return params_.groups > 1 && weight_.shape[1] != padded_channels_;
  }

  // Whether the convolution can be an implicit GEMM. It depends on the shapes alone.
  bool is_implicit_gemm() const {
    if (x_.rank != kImageRank || padded_channels_ > kLongestSide) return false;
    if (has_ragged_groups() && weight_.shape[1] < elements_per_chunk(x_)) return false;
    const tenon_window& window = params_.window;
    for (int s = 0; s < 2; ++s) {
      const std::int64_t side = window.pad_before[s] + x_.shape[2 + s] + window.pad_after[s];
      if (std::max({side, window.stride[s], window.dilation[s]}) > kLongestSide) return false;
    }
    return fits_tiles(gemm());
  }

  Tiling tiling(const GpuInfo& gpu) const {
    if (is_pointwise()) return {gpu, node_, gemm()};
    const Im2colImage gathered = image();
    return {gpu, node_, gemm(), &gathered};
  }

  void add_gemm(const GpuInfo& gpu, CommandList& commands) const {
    tiling(gpu).add(node_.workspace, commands);
    if (is_stem(node_)) add_redo_rows(node_, gemm().output, commands);
  }

 private:
  // Whether the rows of a are simply the pixels of x, so that no im2col is needed.
  bool is_pointwise() const {
    const tenon_window& window = params_.window;
    for (int s = 0; s < 2; ++s) {
      if (window.size[s] != 1 || window.stride[s] != 1 || window.pad_before[s] != 0 ||
          window.pad_after[s] != 0) {
        return false;
      }
    }
    return pixel_pitch(x_).has_value();
  }

  GemmParams gemm() const {
    const std::int64_t n = y_.shape[1] / params_.groups;
    const Im2colImage taps = image();
    const std::int64_t k = std::int64_t{taps.window_height} * taps.window_width.value *
                           taps.chunks_per_tap.value * elements_per_chunk(x_);
    const GemmOutput output = convolution_output(node_, params_.groups > 1 ? n : kQuad);
    Dimensions<kGemmOperands> groups{1, params_.groups, {params_.groups}, {}};
    groups.strides[kOperandY][0] = n * output.y.step;
    groups.strides[kOperandA][0] = padded_channels_;
    groups.strides[kOperandB][0] = n * k;
    groups.strides[kBias][0] = n * output.bias.step;
    groups.strides[kResidual][0] = n * output.residual.step;
    return {element_count(y_) / y_.shape[1],
            n,
            is_pointwise() ? weight_.shape[1] : k,
            {elements_of(x_), pixel_pitch(x_).value_or(0), 1},
            {elements_of(weight_), k, 1},
            output,
            Indexer(groups)};
  }

  Im2colImage image() const {
    if (is_stem(node_)) return stem_image(node_);
    const tenon_window& window = params_.window;
    const int element_bytes = size_of(x_.dtype);
    const auto axis = [&](int s) {
      return Im2colImage::Axis{
          static_cast<int>(x_.shape[2 + s]),    static_cast<int>(window.stride[s]),
          static_cast<int>(window.dilation[s]), static_cast<int>(window.pad_before[s]),
          FastDivmod<int>(y_.shape[2 + s]),     stride_of(x_, 2 + s) * element_bytes};
    };
    return {axis(0),
            axis(1),
            stride_of(x_, 0) * element_bytes,
            static_cast<int>(weight_.shape[1] * element_bytes),
            static_cast<int>(window.size[0]),
            FastDivmod<int>(window.size[1]),
            FastDivmod<int>(padded_channels_ / elements_per_chunk(x_))};
  }

  const tenon_node& node_;
  const tenon_convolution_params& params_;
  const tenon_operand& x_;
  const tenon_operand& weight_;
  const tenon_operand& y_;
  std::int64_t padded_channels_;
};

// Whether x is some of the channels of a wider image, such as a concatenation. A query does not
// tell where such a slice starts, and that need not be on a chunk.
bool is_channel_slice(const tenon_operand& x) {
  const std::int64_t own = round_up(x.shape[1], elements_per_chunk(x));
  const View pixels = View(x).resize(1, 1);
  const Dimensions<1> merged = merge_dimensions({&pixels}, 0, pixels.rank);
  return merged.count == 1 || merged.strides[0][merged.rank - 1] > own;
}

// The same convolution of a copy of x in which each group starts on a chunk. The copy lies at the
// start of the node's workspace.
class Realigned {
 public:
  explicit Realigned(const tenon_node& node) : layout_(with_padded_groups(node), 1), node_(node) {
    layout_.view.data = node.workspace;
    std::copy_n(node.inputs, inputs_.size(), inputs_.begin());
    inputs_[0] = layout_.view;
    node_.inputs = inputs_.data();
  }
  Realigned(const Realigned&) = delete;
  Realigned& operator=(const Realigned&) = delete;

  std::int64_t workspace_bytes(const GpuInfo& gpu) const {
    return copy_bytes() + Convolution(node_).tiling(gpu).workspace_bytes();
  }

  void add(const GpuInfo& gpu, const tenon_operand& x, CommandList& commands) const {
    add_copy(by_groups(x), by_groups(layout_.view), commands);
    Convolution(node_).tiling(gpu).add(static_cast<char*>(node_.workspace) + copy_bytes(),
                                       commands);
  }

 private:
  static View with_padded_groups(const tenon_node& node) {
    const tenon_operand& x = node.inputs[0];
    const std::int64_t padded = round_up(node.inputs[1].shape[1], elements_per_chunk(x));
    return View(x).resize(1, node.params.convolution->groups * padded);
  }

  // An image as [N, groups, channels of a group, H, W], without the padding of its groups.
  View by_groups(const tenon_operand& image) const {
    const std::int64_t groups = node_.params.convolution->groups;
    return View(image).split(1, groups).resize(2, node_.inputs[1].shape[1]);
  }

  std::int64_t copy_bytes() const { return round_up(layout_.bytes, kKTileBytes); }

  AlignedLayout layout_;
  std::array<tenon_operand, 4> inputs_;
  tenon_node node_;
};

// Says whether an implicit GEMM takes the node, and if so states its needs for the factors.
bool query_implicit_gemm(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  const Convolution convolution(node);
  if (!convolution.is_implicit_gemm()) return false;
  std::int64_t workspace_bytes = convolution.tiling(gpu).workspace_bytes();
  if (is_stem(node)) {
    want_row_pairs(node, needs);
  } else {
    want_aligned_pixels(node.inputs[0], needs.inputs[0]);
    want_packed(node.inputs[1], needs.inputs[1], kPackedFilters);
    if (convolution.has_ragged_groups() || is_channel_slice(node.inputs[0]))
      workspace_bytes = std::max(workspace_bytes, Realigned(node).workspace_bytes(gpu));
  }
  needs.workspace_bytes = workspace_bytes;
  return true;
}

// The core spells a declined 3-D convolution as a 2-D one, which holds a copy of x for each tap in
// depth unless the window has no other taps.
bool is_better_flattened(const tenon_node& node) {
  constexpr std::int64_t kMostCopies = 8;
  const tenon_window& window = node.params.convolution->window;
  const auto is_pointwise = [&](int s) {
    return window.size[s] == 1 && window.stride[s] == 1 &&
           window.pad_before[s] + window.pad_after[s] == 0;
  };
  return node.inputs[0].rank > kImageRank &&
         (window.size[0] <= kMostCopies || (is_pointwise(1) && is_pointwise(2)));
}

}  // namespace

bool query_convolution(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  if (is_better_flattened(node) || !query_epilogue(node, node.params.convolution->epilogue, needs))
    return false;
  if (query_depthwise(gpu, node, needs) || query_narrow(gpu, node, needs) ||
      query_implicit_gemm(gpu, node, needs)) {
    want_pixel_rows(node.inputs[3], needs.inputs[3]);
    want_pixel_rows(node.outputs[0], needs.outputs[0]);
  }
  return true;
}

void emit_convolution(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const tenon_operand& x = node.inputs[0];
  const auto format = static_cast<std::uint16_t>(node.inputs[1].packed_format);
  if (format == kPackedTaps) return add_depthwise(gpu, node, commands);
  if (format == kPackedBands) return add_narrow(gpu, node, commands);
  const Convolution convolution(node);
  if (convolution.is_implicit_gemm()) {
    if (convolution.has_ragged_groups()) return Realigned(node).add(gpu, x, commands);
    if (is_aligned(x.data, kChunkBytes)) return convolution.add_gemm(gpu, commands);
    if (is_channel_slice(x)) return Realigned(node).add(gpu, x, commands);
  }
  add_direct_convolution(node, unpacked(node.inputs[1]), commands);
}

}  // namespace tenon::cuda
