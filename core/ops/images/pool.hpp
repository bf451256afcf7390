// Pooling over x[N, C, space...], with one to three dimensions of space.
#pragma once

#include "core/node/node.hpp"
#include "core/ops/window.hpp"
#include "core/tensor/scalar.hpp"

namespace tenon::core {

// The window takes this many positions along each dimension, and the last may overhang the padding.
// x is of floats or, for a maximum or its place, of 8-bit integers.
Tensor pool(tenon_pool_mode mode, const Tensor& x, const Window& window, const Shape& positions);

// The stride is the window's size unless the options give one.
Tensor pool(tenon_pool_mode mode, const Tensor& x, const Dims& size, WindowOptions options,
            bool ceil_mode);

Tensor adaptive_avg_pool(const Tensor& x, const Dims& output_size);

// What the window sees of x at each position: [N, C, positions..., taps].
Tensor unfold(const Tensor& x, const Window& window, const Shape& positions, const Scalar& padding);

// The modes that a backend may decline, in simpler nodes.
void spell_pool(const Node& node, const tenon_pool_params& params);

}  // namespace tenon::core
