// The attributes that convolutions and pools share.
#pragma once

#include "core/model/operator.hpp"
#include "core/ops/quantized.hpp"
#include "core/ops/window.hpp"

namespace tenon::core::onnx {

// The node's window of this size over `space`, with auto_pad worked out.
Window window_of(const Call& call, const Shape& space, const Dims& size);
WindowOptions options_of(const Window& window);
Limit known_auto_pad();

// The node's convolution, of these operands in place of its own.
Tensor convolve(const Call& call, const Tensor& x, const Tensor& weight, const Tensor& bias);
Tensor convolve_integers(const Call& call, const Quantized& x, const Quantized& weight,
                         const Rescaling& rescaling);

}  // namespace tenon::core::onnx
