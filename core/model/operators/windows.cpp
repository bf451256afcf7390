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

}  // namespace tenon::core::onnx
