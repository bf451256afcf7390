// Convolutions over x[N, C, space...], with one to three dimensions of space.
#pragma once

#include "core/ops/window.hpp"

namespace tenon::core {

// weight[O, C / groups, window...], and bias[O] if that is defined.
Tensor conv(const Tensor& x, const Tensor& weight, const Tensor& bias, const WindowOptions& options,
            int64_t groups);

// Checks the shapes of conv()'s operands, whatever their types.
Window conv_window(std::string_view op, const Tensor& x, const Tensor& weight,
                   const WindowOptions& options, int64_t groups);

// weight[C, O / groups, window...].
Tensor conv_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias,
                      const WindowOptions& options, const Dims& output_padding, int64_t groups);

}  // namespace tenon::core
