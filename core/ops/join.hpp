// Tensors assembled from copies of others.
#pragma once

#include <tenon/c/shape.h>

#include <span>

#include "core/tensor/scalar.hpp"
#include "core/tensor/tensor.hpp"

namespace tenon::core {

// The parts are promoted to one type.
Tensor cat(std::span<const Tensor> parts, int64_t dim);
Tensor stack(std::span<const Tensor> parts, int64_t dim);

Tensor flip(const Tensor& x, const Dims& dims);

// The counts belong to the last dimensions.
Tensor tile(const Tensor& x, const Shape& counts);

// One amount for each dimension in each list. Negative ones crop.
Tensor pad(const Tensor& x, const Shape& before, const Shape& after, const Scalar& value);
// The same with elements of `x`. The result may be a view of it, if nothing is added.
Tensor pad_from_itself(Tensor x, const Shape& before, const Shape& after, tenon_pad_mode mode);

}  // namespace tenon::core
