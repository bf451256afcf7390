// Making tensors. They are row-major unless strides are given.
#pragma once

#include <functional>
#include <span>

#include "core/tensor/scalar.hpp"
#include "core/tensor/tensor.hpp"

namespace tenon::core {

Tensor empty(const Shape& shape, DType dtype, Device& device);
Tensor empty_strided(const Shape& shape, const Shape& strides, DType dtype, Device& device);
Tensor empty_pinned(const Shape& shape, DType dtype, Device& for_device);
inline Tensor empty_like(const Tensor& x) {
  return empty(x.shape, x.dtype, x.device());
}

Tensor full(const Shape& shape, const Scalar& value, DType dtype, Device& device);

// The int64 numbers 0 to count - 1.
Tensor iota(Size count, Device& device);
// The int64 numbers from `first` on.
Tensor count_from(Size first, Size count, Device& device);
// A size as data: an int64 of rank 0.
Tensor as_tensor(Size size, Device& device);
Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step, DType dtype,
              Device& device);
Tensor linspace(double start, double end, int64_t count, DType dtype, Device& device);
Tensor eye(int64_t rows, int64_t columns, DType dtype, Device& device);

// Copies row-major elements, at any alignment, from host memory. In a capture they are a literal.
Tensor from_host(const void* data, const Shape& shape, DType dtype, Device& device);
inline Tensor as_vector(std::span<const int64_t> values, Device& device) {
  return from_host(values.data(), {std::ssize(values)}, TENON_INT64, device);
}
inline Tensor as_vector(std::span<const double> values, Device& device) {
  return from_host(values.data(), {std::ssize(values)}, TENON_FLOAT64, device);
}

// Views memory that the caller owns until `release`, which may be empty, is called.
Tensor from_blob(void* data, const Shape& shape, const Shape& strides, DType dtype, Device& device,
                 std::function<void()> release);

}  // namespace tenon::core
