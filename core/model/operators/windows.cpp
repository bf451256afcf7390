#include "core/model/operators/windows.hpp"

#include <algorithm>

#include "core/model/operators/support.hpp"
#include "core/ops/convolution.hpp"

namespace tenon::core::onnx {
namespace {

WindowOptions conv_options(const Call& call, const Tensor& x, const Tensor& weight) {
  count_space_dims("conv", x);
  if (weight.rank() != x.rank()) refuse("the weight ", weight, " lacks the rank of the input ", x);
  return options_of(window_of(call, x.shape.slice(2), fixed(weight.shape.slice(2))));
}

}  // namespace

Window window_of(const Call& call, const Shape& space, const Dims& size) {
  const Attributes& attributes = call.attributes();
  const std::string auto_pad = attributes.text("auto_pad", "NOTSET");
  const Dims pads = auto_pad == "NOTSET" || auto_pad.empty() ? attributes.dims("pads") : Dims();
  if (!pads.empty()) require_length("pads", pads.size(), 2 * space.size());
  require_length("kernel_shape", size.size(), space.size());
  Window window("window", space.size(), size,
                {attributes.dims("strides"), pads, attributes.dims("dilations")});
  if (!auto_pad.starts_with("SAME")) return window;

  for (int dim = 0; dim < space.size(); ++dim) {
    const Size last_start = (ceil_div(space[dim], window.stride[dim]) - 1) * window.stride[dim];
    const int64_t total = std::max<Size>(last_start + window.reach(dim) - space[dim], 0).fixed();
    window.pad_before[dim] = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    window.pad_after[dim] = total - window.pad_before[dim];
  }
  return window;
}

WindowOptions options_of(const Window& window) {
  return {window.stride, window.pad_before + window.pad_after, window.dilation};
}

Limit known_auto_pad() {
  return one_of("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
}

Tensor convolve(const Call& call, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return conv(x, weight, bias, conv_options(call, x, weight), positive(call, "group", 1));
}

Tensor convolve_integers(const Call& call, const Quantized& x, const Quantized& weight,
                         const Rescaling& rescaling) {
  return quantized_conv(x, weight, conv_options(call, x.values, weight.values),
                        positive(call, "group", 1), rescaling);
}

Tensor unfold(const Tensor& x, const Window& window, const Shape& positions,
              const Scalar& padding) {
  Shape after{0, 0};
  for (int dim = 0; dim < positions.size(); ++dim) {
    const Size end = (positions[dim] - 1) * window.stride[dim] + window.reach(dim);
    after.push_back(std::max<Size>(end - window.pad_before[dim] - x.shape[2 + dim], 0));
  }
  Tensor taps = pad(x, Dims{0, 0} + window.pad_before, after, padding);
  for (int dim = 0; dim < positions.size(); ++dim) {
    const Size stride = taps.strides[2 + dim];
    taps.shape[2 + dim] = positions[dim];
    taps.strides[2 + dim] = stride * window.stride[dim];
    taps.shape.push_back(window.size[dim]);
    taps.strides.push_back(stride * window.dilation[dim]);
  }
  return flatten(taps, x.rank());
}

}  // namespace tenon::core::onnx
