// Pooling over x[N, C, space...], with one to three dimensions of space.
#pragma once

#include "core/ops/window.hpp"

namespace tenon::core {

// The window takes this many positions along each dimension, and the last may overhang the padding.
Tensor pool(tenon_pool_mode mode, const Tensor& x, const Window& window, const Shape& positions);

// The stride is the window's size unless the options give one.
Tensor pool(tenon_pool_mode mode, const Tensor& x, const Dims& size, WindowOptions options,
            bool ceil_mode);

Tensor adaptive_avg_pool(const Tensor& x, const Dims& output_size);

}  // namespace tenon::core
