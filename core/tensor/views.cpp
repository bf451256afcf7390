#include "core/tensor/views.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

void drop_dim(Tensor& x, int dim) {
  x.shape.erase(dim);
  x.strides.erase(dim);
}

Size clamp_position(Size position, Size size) {
  return std::clamp<Size>(position < 0 ? position + size : position, 0, size);
}

}  // namespace

Shape infer_shape(std::string_view op, const Tensor& x, Shape shape) {
  const Shape asked = shape;
  Size* unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown != shape.end()) {
    if (std::count(shape.begin(), shape.end(), -1) > 1) {
      reject(op, "only one size of ", asked, " may be -1");
    }
    *unknown = 1;
    check_shape(op, shape);
    if (shape.product() == 0) reject(op, "the -1 in ", asked, " could be any size");
    *unknown = x.numel() / shape.product();
  }
  check_shape(op, shape);
  if (shape.product() != x.numel()) {
    reject(op, "cannot arrange the ", x.numel(), " elements of ", x.shape, " as ", asked);
  }
  return shape;
}

Tensor view(const Tensor& x, const Shape& shape) {
  if (auto result = try_view(x, infer_shape("view", x, shape))) return *result;
  reject("view", "no view of ", x.shape, " with strides ", x.strides, " has the shape ", shape,
         "; reshape makes a copy");
}

Tensor permute(const Tensor& x, const Dims& dims) {
  if (dims.size() != x.rank()) {
    reject("permute", dims, " must list each of the ", x.rank(), " dimensions of ", x.shape);
  }
  const Dims order = wrap_dims("permute", dims, x.rank());
  Tensor result = x;
  for (int dim = 0; dim < x.rank(); ++dim) {
    result.shape[dim] = x.shape[order[dim]];
    result.strides[dim] = x.strides[order[dim]];
  }
  return result;
}

Tensor transpose(Tensor x, int64_t dim0, int64_t dim1) {
  const int a = wrap_dim("transpose", dim0, std::max(x.rank(), 1));
  const int b = wrap_dim("transpose", dim1, std::max(x.rank(), 1));
  if (a == b) return x;
  std::swap(x.shape[a], x.shape[b]);
  std::swap(x.strides[a], x.strides[b]);
  return x;
}

Tensor move_dim(Tensor x, int64_t from, int64_t to) {
  const int source = wrap_dim("move_dim", from, x.rank());
  const int target = wrap_dim("move_dim", to, x.rank());
  const Size size = x.shape[source];
  const Size stride = x.strides[source];
  drop_dim(x, source);
  x.shape.insert(target, size);
  x.strides.insert(target, stride);
  return x;
}

Tensor as_rows(std::string_view op, const Tensor& x, int64_t dim) {
  const Tensor ranked = x.rank() == 0 ? unsqueeze(x, 0) : x;
  return move_dim(ranked, wrap_dim(op, dim, ranked.rank()), -1);
}

Tensor squeeze(Tensor x, const Dims& dims) {
  const Dims chosen =
      dims.empty() ? Dims::iota(x.rank()) : wrap_dims("squeeze", dims, std::max(x.rank(), 1));
  for (int dim = x.rank() - 1; dim >= 0; --dim) {
    if (chosen.contains(dim) && x.shape[dim] == 1) drop_dim(x, dim);
  }
  return x;
}

Tensor unsqueeze(Tensor x, int64_t dim) {
  const int position = wrap_dim("unsqueeze", dim, x.rank() + 1);
  x.strides.insert(position, position < x.rank() ? x.shape[position] * x.strides[position] : 1);
  x.shape.insert(position, 1);
  return x;
}

Tensor broadcast_to(std::string_view op, const Tensor& x, const Shape& shape) {
  if (x.shape == shape) return x;
  const int added = shape.size() - x.rank();
  if (added < 0) reject(op, "cannot broadcast ", x.shape, " to the lower rank of ", shape);

  Tensor result{x.storage, x.dtype, shape, Shape::filled(shape.size(), 0), x.offset};
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (x.shape[dim] == shape[added + dim]) {
      result.strides[added + dim] = x.strides[dim];
    } else if (x.shape[dim] != 1) {
      reject(op, "cannot broadcast ", x.shape, " to ", shape, ": sizes ", x.shape[dim], " and ",
             shape[added + dim], " differ");
    }
  }
  return result;
}

Tensor expand(const Tensor& x, Shape shape) {
  const int added = shape.size() - x.rank();
  for (int dim = std::max(added, 0); dim < shape.size(); ++dim) {
    if (shape[dim] == -1) shape[dim] = x.shape[dim - added];
  }
  check_shape("expand", shape);
  return broadcast_to("expand", x, shape);
}

Tensor slice(Tensor x, int64_t dim, Size start, Size end, Size step) {
  const int axis = wrap_dim("slice", dim, x.rank());
  if (step <= 0) reject("slice", "the step must be positive, not ", step, "; flip reverses");
  const Size first = clamp_position(start, x.shape[axis]);
  const Size span = clamp_position(end, x.shape[axis]) - first;

  x.shape[axis] = span > 0 ? (span - 1) / step + 1 : 0;
  if (x.shape[axis] > 0) x.offset += first * x.strides[axis];
  if (x.shape[axis] > 1) x.strides[axis] *= step;
  return x;
}

Tensor narrow(const Tensor& x, int64_t dim, Size start, Size length) {
  const Size size = x.shape[wrap_dim("narrow", dim, x.rank())];
  const Size first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || length > size - first) {
    fail(TENON_ERROR_OUT_OF_RANGE, "narrow: ", length, " positions from ", start,
         " do not fit dimension ", dim, " of ", x.shape);
  }
  return slice(x, dim, first, first + length);
}

Tensor select(Tensor x, int64_t dim, Size index) {
  const int axis = wrap_dim("select", dim, x.rank());
  const Size size = x.shape[axis];
  if (index < -size || index >= size) {
    fail(TENON_ERROR_OUT_OF_RANGE, "select: index ", index, " is out of range for dimension ", dim,
         " of ", x.shape);
  }
  x.offset += (index < 0 ? index + size : index) * x.strides[axis];
  drop_dim(x, axis);
  return x;
}

Tensor diagonal(const Tensor& x, int64_t offset, int64_t dim0, int64_t dim1) {
  const Dims dims = wrap_dims("diagonal", {dim0, dim1}, x.rank());
  const int64_t shifted = dims[offset < 0 ? 0 : 1];
  const int64_t size = x.shape[shifted].fixed();
  Tensor result = slice(x, shifted, std::abs(std::clamp(offset, -size, size)), size);

  const Size length = std::min(result.shape[dims[0]], result.shape[dims[1]]);
  const Size stride = result.strides[dims[0]] + result.strides[dims[1]];
  drop_dim(result, static_cast<int>(std::max(dims[0], dims[1])));
  drop_dim(result, static_cast<int>(std::min(dims[0], dims[1])));
  result.shape.push_back(length);
  result.strides.push_back(stride);
  return result;
}

}  // namespace tenon::core
