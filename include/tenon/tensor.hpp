// Tensors: their attributes, views, copies and commonest reductions.
#pragma once

#include <tenon/c/math.h>
#include <tenon/c/shape.h>
#include <tenon/c/tensor.h>
#include <tenon/detail/handle.hpp>
#include <tenon/device.hpp>
#include <tenon/dtype.hpp>
#include <tenon/integer.hpp>

#include <cstdint>
#include <ostream>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon {

class Tensor;
struct ValuesAndIndices;

namespace indexing {
class TensorIndex;
}
using Indices = std::vector<indexing::TensorIndex>;

// An argument that is a tensor or a plain number. It does not own the tensor.
class Value {
 public:
  Value(const Tensor& tensor) noexcept;

  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Value(T number) noexcept {
    if constexpr (std::is_floating_point_v<T>) {
      value_.kind = TENON_VALUE_REAL;
      value_.real = static_cast<double>(number);
    } else {
      const bool is_unsigned = std::is_unsigned_v<T>;
      value_.kind = is_unsigned ? TENON_VALUE_UNSIGNED : TENON_VALUE_INTEGER;
      if (std::is_same_v<T, bool>) value_.kind = TENON_VALUE_BOOL;
      value_.integer = static_cast<std::int64_t>(+number);
    }
  }

  const tenon_value& get() const noexcept { return value_; }

 private:
  tenon_value value_{};
};

namespace detail {

// Arguments in the form that the C API takes.
inline tenon_ints to_c(const Shape& shape) {
  return {shape.data(), shape.size()};
}
inline tenon_ints to_c(const Dims& dims) {
  return {dims.values().data(), dims.values().size()};
}
inline tenon_value to_c(const Value& value) {
  return value.get();
}
inline tenon_device* to_c(Device device) {
  return device.handle();
}
inline const tenon_tensor* to_c(const Tensor& tensor);
template <class T>
const T& to_c(const T& plain) {
  return plain;
}

// Calls a function of the C API that makes a tensor.
template <class Function, class... Arguments>
Tensor make(Function function, const Arguments&... arguments);

// Applies an elementwise function to tensors and numbers.
template <class... Arguments>
Tensor map(tenon_function function, const Arguments&... arguments);

}  // namespace detail

// A view of shared storage. Copying a Tensor copies no elements, and a const Tensor's elements can
// still be written. Dimensions and indices may be negative, counting from the end.
class Tensor {
 public:
  // No tensor: stands for an optional argument that is left out.
  Tensor() = default;
  // Takes ownership.
  explicit Tensor(tenon_tensor* handle) noexcept : handle_(handle) {}

  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  // Not for temporaries, where `x[0] = y` would do nothing: write x[0].copy_from(y).
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;

  bool defined() const noexcept { return handle() != nullptr; }
  DType dtype() const { return static_cast<DType>(info().dtype); }
  Device device() const { return Device::from_handle(info().device); }
  Shape shape() const { return to_shape(info().shape); }
  Shape strides() const { return to_shape(info().strides); }
  std::int64_t dim() const { return static_cast<std::int64_t>(info().shape.count); }
  std::int64_t size(Integer dim) const {
    return detail::call<std::int64_t>(tenon_tensor_size, handle(), dim);
  }
  std::int64_t stride(Integer dim) const {
    size(dim);  // Checks the dimension.
    return info().strides.values[dim + (dim < 0 ? this->dim() : 0)];
  }
  std::int64_t numel() const { return info().element_count; }
  std::size_t nbytes() const { return static_cast<std::size_t>(numel()) * element_size(dtype()); }
  bool is_contiguous() const { return (info().flags & TENON_TENSOR_CONTIGUOUS) != 0; }
  bool is_frozen() const { return (info().flags & TENON_TENSOR_FROZEN) != 0; }
  bool is_pinned() const { return (info().flags & TENON_TENSOR_PINNED) != 0; }

  // The first element's address on its device.
  void* data() const { return detail::call<void*>(tenon_tensor_data, handle()); }
  template <class T>
  T* data() const {
    if (dtype() != dtype_of<T>) {
      throw Error(ErrorCode::invalid_argument, "data: the tensor holds " + to_string(dtype()) +
                                                   ", not " + to_string(dtype_of<T>));
    }
    return static_cast<T*>(data());
  }

  // These wait for the values, and convert them to T. item() refuses one that T cannot hold.
  template <class T>
  T item() const {
    T value;
    check(tenon_tensor_item(handle(), detail::to_c(dtype_of<T>), &value));
    return value;
  }
  template <class T>
  std::vector<T> to_vector() const {
    // std::vector<bool> has no array to read into.
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    std::vector<Stored> values(static_cast<std::size_t>(numel()));
    check(tenon_tensor_read(handle(), detail::to_c(dtype_of<T>), values.data(),
                            values.size() * sizeof(Stored)));
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  // These give the tensor itself if nothing changes.
  Tensor to(Device device) const { return detail::make(tenon_to, *this, TENON_DTYPE_NONE, device); }
  Tensor to(DType dtype) const { return detail::make(tenon_to, *this, dtype, nullptr); }
  Tensor to(Device device, DType dtype) const {
    return detail::make(tenon_to, *this, dtype, device);
  }
  Tensor cpu() const { return to(Device::cpu()); }
  Tensor contiguous() const { return detail::make(tenon_contiguous, *this); }

  Tensor clone() const { return detail::make(tenon_clone, *this); }

  // Overwrites the elements, broadcasting, converting and changing device as needed. With
  // `non_blocking`, a copy to or from a pinned tensor does not hold up the host.
  const Tensor& copy_from(const Value& source, bool non_blocking = false) const {
    check(tenon_copy(handle(), source.get(), non_blocking));
    return *this;
  }
  const Tensor& fill(const Value& value) const { return copy_from(value); }

  // Promises that the storage will never change again, so that graphs may fold and pack it.
  const Tensor& freeze() const {
    check(tenon_tensor_freeze(handle()));
    return *this;
  }

  // Views. Where no view has the shape, view() throws while reshape() and flatten() copy.
  Tensor view(const Shape& shape) const { return detail::make(tenon_view, *this, shape); }
  Tensor reshape(const Shape& shape) const { return detail::make(tenon_reshape, *this, shape); }
  Tensor flatten(Integer first = 0, Integer last = -1) const {
    return detail::make(tenon_flatten, *this, first, last);
  }
  Tensor permute(const Dims& dims) const { return detail::make(tenon_permute, *this, dims); }
  Tensor transpose(Integer dim0, Integer dim1) const {
    return detail::make(tenon_transpose, *this, dim0, dim1);
  }
  Tensor t() const {
    if (dim() > 2)
      throw Error(ErrorCode::invalid_argument, "t: " + to_string(shape()) + " is no matrix");
    return transpose(0, -1);
  }
  // Transposes each matrix of a batch.
  Tensor mT() const { return transpose(-2, -1); }
  Tensor movedim(Integer from, Integer to) const {
    return detail::make(tenon_movedim, *this, from, to);
  }
  // The diagonal of two dimensions takes their place, as the last one.
  Tensor diagonal(Integer offset = 0, Integer dim0 = 0, Integer dim1 = 1) const {
    return detail::make(tenon_diagonal, *this, offset, dim0, dim1);
  }
  Tensor squeeze(const Dims& dims = {}) const { return detail::make(tenon_squeeze, *this, dims); }
  Tensor unsqueeze(Integer dim) const { return detail::make(tenon_unsqueeze, *this, dim); }
  Tensor expand(const Shape& shape) const { return detail::make(tenon_expand, *this, shape); }
  Tensor slice(Integer dim, Integer start, Integer end = INT64_MAX, Integer step = 1) const {
    return detail::make(tenon_slice, *this, dim, start, end, step);
  }
  Tensor narrow(Integer dim, Integer start, Integer length) const {
    return detail::make(tenon_narrow, *this, dim, start, length);
  }
  Tensor select(Integer dim, Integer index) const {
    return detail::make(tenon_select, *this, dim, index);
  }
  Tensor operator[](Integer index) const { return select(0, index); }

  // Python's x[i, j] and x[i, j] = values, or += with `accumulate`: see <tenon/indexing.hpp>, which
  // defines them. The result is a view unless an index is a tensor.
  Tensor index(const Indices& indices) const;
  const Tensor& index_put_(const Indices& indices, const Value& values,
                           bool accumulate = false) const;

  // Reductions, by default over every dimension.
  Tensor sum(const Dims& dims = {}, bool keepdim = false) const {
    return reduce(TENON_REDUCE_SUM, dims, keepdim);
  }
  Tensor prod(const Dims& dims = {}, bool keepdim = false) const {
    return reduce(TENON_REDUCE_PROD, dims, keepdim);
  }
  Tensor mean(const Dims& dims = {}, bool keepdim = false) const {
    return reduce(TENON_REDUCE_MEAN, dims, keepdim);
  }
  Tensor amax(const Dims& dims = {}, bool keepdim = false) const {
    return reduce(TENON_REDUCE_AMAX, dims, keepdim);
  }
  Tensor amin(const Dims& dims = {}, bool keepdim = false) const {
    return reduce(TENON_REDUCE_AMIN, dims, keepdim);
  }
  Tensor argmax(const Dims& dims = {}, bool keepdim = false) const {
    return reduce(TENON_REDUCE_ARGMAX, dims, keepdim);
  }
  Tensor argmin(const Dims& dims = {}, bool keepdim = false) const {
    return reduce(TENON_REDUCE_ARGMIN, dims, keepdim);
  }
  Tensor all(const Dims& dims = {}, bool keepdim = false) const {
    return reduce(TENON_REDUCE_ALL, dims, keepdim);
  }
  Tensor any(const Dims& dims = {}, bool keepdim = false) const {
    return reduce(TENON_REDUCE_ANY, dims, keepdim);
  }
  Tensor max() const { return amax(); }
  Tensor min() const { return amin(); }
  ValuesAndIndices max(Integer dim, bool keepdim = false) const;
  ValuesAndIndices min(Integer dim, bool keepdim = false) const;

  // Functions of each element: see <tenon/elementwise.hpp>.
  Tensor neg() const { return map(TENON_FN_NEG); }
  Tensor abs() const { return map(TENON_FN_ABS); }
  Tensor sign() const { return map(TENON_FN_SIGN); }
  Tensor square() const { return map(TENON_FN_SQUARE); }
  Tensor reciprocal() const { return map(TENON_FN_RECIPROCAL); }
  Tensor sqrt() const { return map(TENON_FN_SQRT); }
  Tensor rsqrt() const { return map(TENON_FN_RSQRT); }
  Tensor exp() const { return map(TENON_FN_EXP); }
  Tensor exp2() const { return map(TENON_FN_EXP2); }
  Tensor expm1() const { return map(TENON_FN_EXPM1); }
  Tensor log() const { return map(TENON_FN_LOG); }
  Tensor log2() const { return map(TENON_FN_LOG2); }
  Tensor log10() const { return map(TENON_FN_LOG10); }
  Tensor log1p() const { return map(TENON_FN_LOG1P); }
  Tensor sin() const { return map(TENON_FN_SIN); }
  Tensor cos() const { return map(TENON_FN_COS); }
  Tensor tan() const { return map(TENON_FN_TAN); }
  Tensor asin() const { return map(TENON_FN_ASIN); }
  Tensor acos() const { return map(TENON_FN_ACOS); }
  Tensor atan() const { return map(TENON_FN_ATAN); }
  Tensor sinh() const { return map(TENON_FN_SINH); }
  Tensor cosh() const { return map(TENON_FN_COSH); }
  Tensor tanh() const { return map(TENON_FN_TANH); }
  Tensor asinh() const { return map(TENON_FN_ASINH); }
  Tensor acosh() const { return map(TENON_FN_ACOSH); }
  Tensor atanh() const { return map(TENON_FN_ATANH); }
  Tensor erf() const { return map(TENON_FN_ERF); }
  Tensor erfc() const { return detail::make(tenon_erfc, *this); }
  Tensor erfinv() const { return detail::make(tenon_erfinv, *this); }
  Tensor log_ndtr() const { return detail::make(tenon_log_ndtr, *this); }
  Tensor logit() const { return map(TENON_FN_LOGIT); }
  Tensor lgamma() const { return map(TENON_FN_LGAMMA); }
  Tensor digamma() const { return map(TENON_FN_DIGAMMA); }
  Tensor floor() const { return map(TENON_FN_FLOOR); }
  Tensor ceil() const { return map(TENON_FN_CEIL); }
  Tensor round() const { return map(TENON_FN_ROUND); }
  Tensor trunc() const { return map(TENON_FN_TRUNC); }
  Tensor isnan() const { return map(TENON_FN_ISNAN); }
  Tensor isinf() const { return map(TENON_FN_ISINF); }
  Tensor isfinite() const { return map(TENON_FN_ISFINITE); }
  Tensor logical_not() const { return map(TENON_FN_LOGICAL_NOT); }
  Tensor bitwise_not() const { return map(TENON_FN_BITWISE_NOT); }
  Tensor relu() const { return map(TENON_FN_RELU); }
  Tensor sigmoid() const { return map(TENON_FN_SIGMOID); }

  Tensor add(Value b) const { return map(TENON_FN_ADD, b); }
  Tensor sub(Value b) const { return map(TENON_FN_SUB, b); }
  Tensor mul(Value b) const { return map(TENON_FN_MUL, b); }
  Tensor div(Value b) const { return map(TENON_FN_DIV, b); }
  Tensor trunc_divide(Value b) const { return map(TENON_FN_TRUNC_DIVIDE, b); }
  Tensor floor_divide(Value b) const { return map(TENON_FN_FLOOR_DIVIDE, b); }
  Tensor fmod(Value b) const { return map(TENON_FN_FMOD, b); }
  Tensor remainder(Value b) const { return map(TENON_FN_REMAINDER, b); }
  Tensor pow(Value b) const { return map(TENON_FN_POW, b); }
  Tensor minimum(Value b) const { return map(TENON_FN_MINIMUM, b); }
  Tensor maximum(Value b) const { return map(TENON_FN_MAXIMUM, b); }
  Tensor atan2(Value b) const { return map(TENON_FN_ATAN2, b); }
  Tensor logaddexp(Value b) const { return map(TENON_FN_LOGADDEXP, b); }
  Tensor xlogy(Value b) const { return map(TENON_FN_XLOGY, b); }
  Tensor eq(Value b) const { return map(TENON_FN_EQ, b); }
  Tensor ne(Value b) const { return map(TENON_FN_NE, b); }
  Tensor lt(Value b) const { return map(TENON_FN_LT, b); }
  Tensor le(Value b) const { return map(TENON_FN_LE, b); }
  Tensor gt(Value b) const { return map(TENON_FN_GT, b); }
  Tensor ge(Value b) const { return map(TENON_FN_GE, b); }
  Tensor logical_and(Value b) const { return map(TENON_FN_LOGICAL_AND, b); }
  Tensor logical_or(Value b) const { return map(TENON_FN_LOGICAL_OR, b); }
  Tensor logical_xor(Value b) const { return map(TENON_FN_LOGICAL_XOR, b); }
  Tensor bitwise_and(Value b) const { return map(TENON_FN_BITWISE_AND, b); }
  Tensor bitwise_or(Value b) const { return map(TENON_FN_BITWISE_OR, b); }
  Tensor bitwise_xor(Value b) const { return map(TENON_FN_BITWISE_XOR, b); }
  Tensor bitwise_left_shift(Value b) const { return map(TENON_FN_BITWISE_LEFT_SHIFT, b); }
  Tensor bitwise_right_shift(Value b) const { return map(TENON_FN_BITWISE_RIGHT_SHIFT, b); }
  Tensor clamp(Value low, Value high) const {
    return detail::map(TENON_FN_CLAMP, *this, low, high);
  }
  Tensor clamp_min(Value low) const { return maximum(low); }
  Tensor clamp_max(Value high) const { return minimum(high); }
  Tensor lerp(Value end, Value weight) const {
    return detail::map(TENON_FN_LERP, *this, end, weight);
  }

  // The functions of the same names, with this tensor first. <tenon/methods.hpp> defines them.
  Tensor masked_fill(const Tensor& mask, Value value) const;
  Tensor nan_to_num(double nan = 0) const;
  Tensor logsumexp(const Dims& dims = {}, bool keepdim = false) const;
  Tensor var(const Dims& dims = {}, double correction = 1, bool keepdim = false) const;
  Tensor stddev(const Dims& dims = {}, double correction = 1, bool keepdim = false) const;
  Tensor norm(double p = 2, const Dims& dims = {}, bool keepdim = false) const;
  Tensor median() const;
  ValuesAndIndices median(Integer dim, bool keepdim = false) const;
  Tensor quantile(double q) const;
  Tensor quantile(double q, Integer dim, bool keepdim = false) const;
  Tensor cumsum(Integer dim) const;
  Tensor cumprod(Integer dim) const;
  Tensor diff(Integer n = 1, Integer dim = -1) const;
  ValuesAndIndices sort(Integer dim = -1, bool descending = false) const;
  Tensor argsort(Integer dim = -1, bool descending = false) const;
  ValuesAndIndices topk(Integer k, Integer dim = -1, bool largest = true) const;
  Tensor softmax(Integer dim = -1) const;
  Tensor log_softmax(Integer dim = -1) const;
  Tensor matmul(const Tensor& b) const;
  Tensor outer(const Tensor& b) const;
  Tensor trace() const;
  Tensor cholesky(bool upper = false) const;
  Tensor cholesky_solve(const Tensor& factor, bool upper = false) const;
  Tensor det() const;
  Tensor logdet() const;
  bool equal(const Tensor& b) const;
  bool allclose(const Tensor& b, double rtol = 1e-5, double atol = 1e-8) const;
  std::vector<Tensor> split(Integer size, Integer dim = 0) const;
  std::vector<Tensor> chunk(Integer count, Integer dim = 0) const;
  std::vector<Tensor> unbind(Integer dim = 0) const;
  Tensor flip(const Dims& dims) const;
  Tensor roll(Integer shift, Integer dim) const;
  Tensor tile(const Dims& counts) const;
  Tensor repeat_interleave(Integer count, Integer dim) const;
  Tensor tril(Integer diagonal = 0) const;
  Tensor triu(Integer diagonal = 0) const;
  Tensor diag(Integer offset = 0) const;
  Tensor diag_embed(Integer offset = 0) const;
  Tensor index_select(Integer dim, const Tensor& indices) const;
  Tensor gather(Integer dim, const Tensor& indices) const;
  Tensor scatter(Integer dim, const Tensor& indices, Value updates) const;
  Tensor scatter_add(Integer dim, const Tensor& indices, Value updates) const;
  Tensor index_copy(Integer dim, const Tensor& indices, Value updates) const;
  Tensor index_add(Integer dim, const Tensor& indices, Value updates) const;
  Tensor nonzero() const;
  Tensor masked_select(const Tensor& mask) const;

  tenon_tensor* handle() const noexcept { return handle_.get(); }

 private:
  static Shape to_shape(tenon_ints list) { return {list.values, list.values + list.count}; }

  tenon_tensor_info info() const {
    return detail::call<tenon_tensor_info>(tenon_tensor_get_info, handle());
  }

  Tensor reduce(tenon_reduction reduction, const Dims& dims, bool keepdim) const {
    return detail::make(tenon_reduce, reduction, *this, dims, keepdim);
  }

  Tensor map(tenon_function function) const { return detail::map(function, *this); }
  Tensor map(tenon_function function, const Value& b) const {
    return detail::map(function, *this, b);
  }

  detail::Handle<tenon_tensor, tenon_tensor_retain, tenon_tensor_release> handle_;
};

struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

inline ValuesAndIndices Tensor::max(Integer dim, bool keepdim) const {
  return {amax(dim, keepdim), argmax(dim, keepdim)};
}

inline ValuesAndIndices Tensor::min(Integer dim, bool keepdim) const {
  return {amin(dim, keepdim), argmin(dim, keepdim)};
}

inline Value::Value(const Tensor& tensor) noexcept {
  value_.tensor = tensor.handle();
}

inline const tenon_tensor* detail::to_c(const Tensor& tensor) {
  return tensor.handle();
}

template <class Function, class... Arguments>
Tensor detail::make(Function function, const Arguments&... arguments) {
  return Tensor(call<tenon_tensor*>(function, to_c(arguments)...));
}

template <class... Arguments>
Tensor detail::map(tenon_function function, const Arguments&... arguments) {
  const tenon_value values[] = {Value(arguments).get()...};
  return make(tenon_apply, function, values, sizeof...(arguments));
}

// As printf's %g, %f and %e.
enum class Notation : tenon_notation {
  general = TENON_NOTATION_GENERAL,
  fixed = TENON_NOTATION_FIXED,
  scientific = TENON_NOTATION_SCIENTIFIC,
};

struct PrintOptions {
  std::int64_t precision = 6;
  Notation notation = Notation::general;
  std::int64_t threshold = 1000;  // A tensor with more elements is shortened.
  std::int64_t edge_items = 3;    // What it then keeps at each end of a dimension.
  std::int64_t line_width = 100;
};

// The values, shortened if there are many, with the shape, type and device.
inline std::string to_string(const Tensor& tensor, const PrintOptions& options = {}) {
  if (!tensor.defined()) return "tensor(undefined)";
  const tenon_print_options c_options{
      sizeof c_options,   static_cast<tenon_notation>(options.notation),
      options.precision,  options.threshold,
      options.edge_items, options.line_width};
  return detail::call_for_string(tenon_tensor_format, tensor.handle(), &c_options);
}

// Follows the stream's std::setprecision, std::fixed and std::scientific.
inline std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  PrintOptions options;
  if (out.precision() >= 0) options.precision = out.precision();
  const std::ios::fmtflags notation = out.flags() & std::ios::floatfield;
  if (notation == std::ios::fixed) options.notation = Notation::fixed;
  if (notation == std::ios::scientific) options.notation = Notation::scientific;
  return out << to_string(tensor, options);
}

}  // namespace tenon
