// Convolution as an implicit GEMM, which reads its windows straight from the image with no im2col
// copy, and the choice between that, the depthwise and grouped kernels, a product for each tap and
// Winograd's methods.
#include <algorithm>

#include "backends/common/scalar_ops.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/grouped.hpp"
#include "backends/cpu/kernels/image.hpp"
#include "backends/cpu/kernels/pack.hpp"
#include "backends/cpu/kernels/panels.hpp"
#include "backends/cpu/kernels/product.hpp"
#include "backends/cpu/kernels/tapwise.hpp"
#include "backends/cpu/kernels/winograd.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

template <class T>
class DirectConvolution {
 public:
  explicit DirectConvolution(const tenon_node& node)
      : image_(node, node.params.convolution->window),
        pads_(std::any_of(image_.slides.begin(), image_.slides.end(),
                          [](const Slide& slide) { return slide.leaves_input(); })),
        workspace_(static_cast<T*>(node.workspace)),
        source_(pads_ ? padded_image() : image_) {
    const std::int64_t groups = node.params.convolution->groups;
    const std::int64_t channels = image_.channels / groups;
    const std::int64_t outputs = node.outputs[0].shape[1] / groups;
    const auto pixels = [this](int d) -> Axis<1> {
      return {source_.slides[d].outputs, {source_.slides[d].stride * source_.stride(d)}};
    };
    const auto taps = [this](int d) -> Axis<1> {
      return {source_.slides[d].taps, {source_.slides[d].dilation * source_.stride(d)}};
    };
    Dimensions<1> window =
        dimensions_of<1>({taps(kDepth), taps(kHeight), taps(kWidth), {channels, {1}}});
    // Merging drops a single channel, which may be the only dimension with unit stride.
    if (inner_stride(merged(window), 0) == 1) window = merged(window);
    const std::int64_t panels = Panels<T>::size(window.count, outputs);
    product_ = {.left = source_.data,
                .rows = merged(dimensions_of<1>({{image_.batch, {source_.batch_stride()}},
                                                 pixels(kDepth),
                                                 pixels(kHeight),
                                                 pixels(kWidth)})),
                .depth = window,
                .right = {data_of<const T>(node.inputs[1])},
                .packed = true,
                .columns = outputs,
                .destination = convolution_destination<T>(node),
                .batch = dimensions_of<kProductOperands>(
                    {{groups, {channels, panels, outputs, outputs, outputs}}})};
  }

  std::uint64_t workspace_bytes() const {
    return pads_ ? source_.batch * source_.batch_stride() * sizeof(T) : 0;
  }

  void run() const {
    if (pads_) pad();
    product_.run(nullptr);
  }

 private:
  // A copy in the workspace that has the padding written out, so that no window needs a test.
  Image<T> padded_image() const {
    Image<T> padded = image_;
    padded.data = workspace_;
    padded.pitch = image_.channels;
    for (Slide& slide : padded.slides) {
      slide.inputs = slide.span();
    }
    return padded;
  }

  void pad() const {
    const std::int64_t length = source_.stride(kHeight);
    parallel_ranges(source_.batch * source_.batch_stride() / length, length,
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t row = begin; row < end; ++row) {
                        pad_row(row, workspace_ + row * length, workspace_ + (row + 1) * length);
                      }
                    });
  }

  void pad_row(std::int64_t row, T* to, T* end) const {
    const auto& [depth, height, width] = image_.slides;
    const std::int64_t plane = row / height.span();
    const std::int64_t d = plane % depth.span() - depth.pad_before;
    const std::int64_t h = row % height.span() - height.pad_before;
    const std::int64_t pixels = std::min(width.inputs, width.span() - width.pad_before);
    if (d >= 0 && d < depth.inputs && h >= 0 && h < height.inputs && pixels > 0) {
      const T* from = image_.data + plane / depth.span() * image_.batch_stride() +
                      d * image_.stride(kDepth) + h * image_.stride(kHeight);
      to = std::fill_n(to, width.pad_before * image_.channels, T(0));
      const std::int64_t run = image_.pitch == image_.channels ? pixels : 1;
      for (std::int64_t pixel = 0; pixel < pixels; pixel += run) {
        to = std::copy_n(from + pixel * image_.pitch, run * image_.channels, to);
      }
    }
    std::fill(to, end, T(0));
  }

  Image<T> image_;
  bool pads_;
  T* workspace_;
  Image<T> source_;  // What the product reads.
  Product<T> product_;
};

PackedFormat format_for(const tenon_node& node) {
  const tenon_operand& weight = node.inputs[1];
  if (weight.packed_format != 0) return PackedFormat::decode(weight.packed_format);
  const std::int64_t groups = node.params.convolution->groups;
  if (groups > 1 && weight.shape[0] == groups && weight.shape[1] == 1) return {Packing::kDepthwise};
  if (is_mostly_padding(node)) return {Packing::kFilters};
  return {choose_winograd_packing(node).value_or(Packing::kFilters), groups};
}

bool accept_convolution(const tenon_node& node, tenon_needs& needs) {
  want_one_number_type(node, needs);
  want_pixels(node.inputs[0], needs.inputs[0]);
  want_packed(node.inputs[1], needs.inputs[1], format_for(node));
  backend::want_unit_inner_stride(node.inputs[2], needs.inputs[2]);
  want_pixels(node.inputs[3], needs.inputs[3]);
  want_pixels(node.outputs[0], needs.outputs[0]);
  return backend::is_known_activation(node.params.convolution->epilogue.activation);
}

const Kernel& choose_for_filters(const tenon_node& node) {
  if (is_mostly_padding(node)) return tapwise_kernel(node);
  if (const Kernel* kernel = winograd_1d_kernel(node)) return *kernel;
  if (const Kernel* kernel = grouped_kernel(node)) return *kernel;
  return by_float_type<DirectConvolution>(node);
}

const Kernel& choose_convolution(const tenon_node& node) {
  switch (const Packing packing = format_for(node).packing) {
    case Packing::kDepthwise: return depthwise_kernel(node);
    case Packing::kFilters: return choose_for_filters(node);
    default: return winograd_kernel(node, packing);
  }
}

}  // namespace

const Family kConvolution = {accept_convolution, choose_convolution};

}  // namespace tenon::cpu
