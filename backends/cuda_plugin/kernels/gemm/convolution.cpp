// Convolution nodes as implicit GEMMs, with a row for each output pixel and a matrix for each
// group. Those that do not fit go to the direct kernel of window.cu.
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

  // Whether the convolution can be an implicit GEMM. It depends on the shapes alone.
  bool is_implicit_gemm() const {
    if (x_.rank != kImageRank || padded_channels_ > kLongestSide) return false;
    if (params_.groups > 1 && weight_.shape[1] != padded_channels_) return false;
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
    return weight_.shape[1] == padded_channels_ && pixel_pitch(x_).has_value();
  }

  Quads channel_quads(const tenon_operand& operand, int dimension) const {
    Quads quads = quads_of(operand, dimension);
    if (params_.groups > 1 && y_.shape[1] / params_.groups % kQuad != 0) quads.is_vector = false;
    return quads;
  }

  GemmParams gemm() const {
    const tenon_operand& residual = node_.inputs[3];
    const std::int64_t n = y_.shape[1] / params_.groups;
    const Im2colImage taps = image();
    const std::int64_t k = std::int64_t{taps.window_height} * taps.window_width.value *
                           taps.chunks_per_tap.value * elements_per_chunk(x_);
    const GemmOutput output{
        channel_quads(y_, 1),        channel_quads(node_.inputs[2], 0), channel_quads(residual, 1),
        pixel_pitch(y_).value_or(0), pixel_pitch(residual).value_or(0), params_.epilogue};
    Dimensions<kGemmOperands> groups{1, params_.groups, {params_.groups}, {}};
    groups.strides[kOperandY][0] = n * output.y.step;
    groups.strides[kOperandA][0] = weight_.shape[1];
    groups.strides[kOperandB][0] = n * k;
    groups.strides[kBias][0] = n * output.bias.step;
    groups.strides[kResidual][0] = n * output.residual.step;
    return {element_count(y_) / y_.shape[1],
            n,
            k,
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

}  // namespace

bool query_convolution(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  if (!query_epilogue(node, node.params.convolution->epilogue, needs)) return false;
  const Convolution convolution(node);
  if (!convolution.is_implicit_gemm()) return true;

  const tenon_operand& x = node.inputs[0];
  if (is_stem(node)) {
    want_row_pairs(node, needs);
  } else {
    if (!has_aligned_runs(x, 1, elements_per_chunk(x))) AlignedLayout(x, 1).wish(needs.inputs[0]);
    want_packed(node.inputs[1], needs.inputs[1], kPackedFilters);
  }
  want_pixel_rows(node.inputs[3], needs.inputs[3]);
  want_pixel_rows(node.outputs[0], needs.outputs[0]);
  needs.workspace_bytes = convolution.tiling(gpu).workspace_bytes();
  return true;
}

void emit_convolution(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const Convolution convolution(node);
  if (convolution.is_implicit_gemm() && is_aligned(node.inputs[0].data, kChunkBytes)) {
    convolution.add_gemm(gpu, commands);
  } else {
    add_direct_convolution(node, unpacked(node.inputs[1]), commands);
  }
}

}  // namespace tenon::cuda
