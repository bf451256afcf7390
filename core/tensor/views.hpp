// Other views of the same storage. None of these runs a kernel.
#pragma once

#include <string_view>

#include "core/tensor/tensor.hpp"

namespace tenon::core {

// `shape` with its -1, if any, replaced so that it has as many elements as `x`.
Shape infer_shape(std::string_view op, const Tensor& x, Shape shape);

// Throws if strides cannot express the shape; reshape() copies instead.
Tensor view(const Tensor& x, const Shape& shape);

Tensor permute(const Tensor& x, const Dims& dims);
Tensor transpose(Tensor x, int64_t dim0, int64_t dim1);
Tensor move_dim(Tensor x, int64_t from, int64_t to);
// With `dim` last, for kernels that work along rows. A tensor of rank 0 is a row of one element.
Tensor as_rows(std::string_view op, const Tensor& x, int64_t dim);

// Drops those of `dims` that have size 1; with no dims, all that have.
Tensor squeeze(Tensor x, const Dims& dims = {});
Tensor unsqueeze(Tensor x, int64_t dim);

Tensor broadcast_to(std::string_view op, const Tensor& x, const Shape& shape);
// The same, where a size of -1 keeps that of `x`.
Tensor expand(const Tensor& x, Shape shape);

// As Python's start:end:step, with a positive step.
Tensor slice(Tensor x, int64_t dim, Size start, Size end, Size step = 1);
Tensor narrow(const Tensor& x, int64_t dim, Size start, Size length);
Tensor select(Tensor x, int64_t dim, Size index);
// The diagonal of two dimensions takes their place, as the last one. A positive offset moves it
// along `dim1`.
Tensor diagonal(const Tensor& x, int64_t offset, int64_t dim0, int64_t dim1);

}  // namespace tenon::core
