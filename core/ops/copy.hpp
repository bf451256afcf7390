// Moving elements between layouts, types and devices.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "core/tensor/scalar.hpp"
#include "core/tensor/tensor.hpp"

namespace tenon::core {

// Broadcasts, converts and changes device as needed. The two may overlap.
void copy(const Tensor& target, const Tensor& source, bool non_blocking = false);

// Copies a few adjacent elements between like CPU tensors, outside a capture, for far less than a
// kernel costs. Does nothing, and says so, in any other case or while differentiating.
bool try_small_host_copy(const Tensor& target, const Tensor& source);

void fill(const Tensor& target, const Scalar& value);

// `source`, or a copy of it if writing to `target` could change it.
Tensor apart_from(const Tensor& target, const Tensor& source);

// A row-major copy.
Tensor clone(const Tensor& x);
// The same, which differentiation takes for a constant.
Tensor stop_gradient(const Tensor& x);
// `result` itself if it is row-major and shares storage with none of `inputs`, or else a copy.
Tensor as_new_tensor(const Tensor& result, std::span<const Tensor> inputs);

// These give `x` itself, or a view of it, where they can.
Tensor contiguous(const Tensor& x);
Tensor to(const Tensor& x, DType dtype);
Tensor to(const Tensor& x, Device& device);
Tensor to(const Tensor& x, DType dtype, Device& device);
Tensor reshape(const Tensor& x, const Shape& shape);
Tensor flatten(const Tensor& x, int64_t first = 0, int64_t last = -1);
// A vector, seen as lying along dimension `dim` of a tensor of that rank.
Tensor along(const Tensor& vector, int dim, int rank);

// Waits for `x`, and copies it to host memory as row-major elements of `dtype`.
void read(std::string_view op, const Tensor& x, DType dtype, void* data);
std::vector<int64_t> read_integers(std::string_view op, const Tensor& x);
std::vector<double> read_reals(std::string_view op, const Tensor& x);
Scalar item(std::string_view op, const Tensor& x);

}  // namespace tenon::core
