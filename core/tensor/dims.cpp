#include "core/tensor/dims.hpp"

#include "core/support/error.hpp"

namespace tenon::core {

void refuse_rank(std::size_t rank) {
  fail(TENON_ERROR_UNSUPPORTED, "a rank of ", rank, " is past the limit of ",
       int{TENON_MAX_TENSOR_RANK}, " dimensions");
}

Dims fixed(const Shape& shape) {
  Dims dims;
  for (const Size size : shape)
    dims.push_back(size.fixed());
  return dims;
}

void append(std::string& out, const Shape& shape) {
  out += concat('[', join(shape, ", "), ']');
}

int wrap_dim(std::string_view op, int64_t dim, int rank) {
  if (dim < -rank || dim >= rank) reject(op, "dimension ", dim, " is out of range for rank ", rank);
  return static_cast<int>(dim < 0 ? dim + rank : dim);
}

Dims wrap_dims(std::string_view op, const Dims& dims, int rank) {
  Dims wrapped;
  for (const int64_t dim : dims) {
    const int position = wrap_dim(op, dim, rank);
    if (wrapped.contains(position)) reject(op, "dimension ", position, " comes twice in ", dims);
    wrapped.push_back(position);
  }
  return wrapped;
}

void check_shape(std::string_view op, const Shape& shape) {
  // Leaves room for the widest element, and for sums of a few sizes.
  constexpr int64_t kMaxElements = int64_t{1} << 56;
  Size count = 1;
  for (const Size size : shape) {
    if (size < 0) reject(op, "the shape ", shape, " has a negative size");
    // At other sizes than the traced ones, SymbolTable::evaluate() notices an overflow.
    int64_t unused = 0;
    const bool overflows = __builtin_mul_overflow(count.hint(), size.hint(), &unused);
    if (size > 0) count *= size;
    if (overflows || count > kMaxElements) {
      reject(op, "the shape ", shape, " is too large: the limit is 2^56 elements");
    }
  }
}

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape shape = a.size() < b.size() ? b : a;
  Size* size = shape.end() - shorter.size();
  for (const Size other : shorter) {
    if (*size == 1) *size = other;
    if (other != 1 && other != *size) {
      reject(op, "cannot broadcast ", a, " with ", b, ": sizes ", std::min(*size, other), " and ",
             std::max(*size, other), " differ");
    }
    ++size;
  }
  return shape;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides = shape;
  Size stride = 1;
  for (int dim = shape.size() - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    if (shape[dim] > 0) stride *= shape[dim];
  }
  return strides;
}

}  // namespace tenon::core
