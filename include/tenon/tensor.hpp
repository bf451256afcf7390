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

  tenon_tensor* handle() const noexcept { return handle_.get(); }

 private:
  static Shape to_shape(tenon_ints list) { return {list.values, list.values + list.count}; }

  tenon_tensor_info info() const {
    return detail::call<tenon_tensor_info>(tenon_tensor_get_info, handle());
  }

  Tensor reduce(tenon_reduction reduction, const Dims& dims, bool keepdim) const {
    return detail::make(tenon_reduce, reduction, *this, dims, keepdim);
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

// The values, shortened if there are many, with the shape, type and device.
inline std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "tensor(undefined)";
  return detail::call_for_string(tenon_tensor_to_string, tensor.handle());
}

inline std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << to_string(tensor);
}

}  // namespace tenon
