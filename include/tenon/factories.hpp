// Making tensors. They are row-major, and on the CPU unless a device is given.
#pragma once

#include <tenon/c/tensor.h>
#include <tenon/tensor.hpp>

#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon {

// A type, a device or both: zeros({2, 3}, device), zeros({2, 3}, {DType::int32, device}).
// The default type is float32 or, where numbers are given, the one that suits them.
class TensorOptions {
 public:
  TensorOptions() = default;
  TensorOptions(DType dtype) : dtype_(detail::to_c(dtype)) {}
  TensorOptions(Device device) : device_(device.handle()) {}
  TensorOptions(DType dtype, Device device)
      : dtype_(detail::to_c(dtype)), device_(device.handle()) {}
  TensorOptions(Device device, DType dtype) : TensorOptions(dtype, device) {}

  static TensorOptions like(const Tensor& x) { return {x.dtype(), x.device()}; }
  // The same, except where `changes` has a type or a device.
  static TensorOptions like(const Tensor& x, TensorOptions changes) {
    if (changes.device_ == nullptr) changes.device_ = x.device().handle();
    return changes.or_type(x.dtype());
  }

  // These options, with `fallback` if they have no type.
  TensorOptions or_type(DType fallback) const {
    TensorOptions result = *this;
    if (dtype_ == TENON_DTYPE_NONE) result.dtype_ = detail::to_c(fallback);
    return result;
  }

  // As the C API takes them.
  tenon_dtype c_dtype() const noexcept { return dtype_; }
  tenon_device* c_device() const noexcept { return device_; }

 private:
  tenon_dtype dtype_ = TENON_DTYPE_NONE;
  tenon_device* device_ = nullptr;
};

namespace detail {

template <class T>
inline constexpr DType kLiteralType = dtype_of<T>;
template <>
inline constexpr DType kLiteralType<double> = DType::float32;
template <>
inline constexpr DType kLiteralType<int> = DType::int64;

}  // namespace detail

inline Tensor empty(const Shape& shape, TensorOptions options = {}) {
  return detail::make(tenon_empty, shape, options.c_dtype(), options.c_device());
}
inline Tensor full(const Shape& shape, Value value, TensorOptions options = {}) {
  return detail::make(tenon_full, shape, value, options.c_dtype(), options.c_device());
}
inline Tensor zeros(const Shape& shape, TensorOptions options = {}) {
  return full(shape, 0.0, options);
}
inline Tensor ones(const Shape& shape, TensorOptions options = {}) {
  return full(shape, 1.0, options);
}

inline Tensor empty_like(const Tensor& x, TensorOptions options = {}) {
  return empty(x.shape(), TensorOptions::like(x, options));
}
inline Tensor full_like(const Tensor& x, Value value, TensorOptions options = {}) {
  return full(x.shape(), value, TensorOptions::like(x, options));
}
inline Tensor zeros_like(const Tensor& x, TensorOptions options = {}) {
  return full_like(x, 0, options);
}
inline Tensor ones_like(const Tensor& x, TensorOptions options = {}) {
  return full_like(x, 1, options);
}

inline Tensor arange(Value start, Value end, Value step, TensorOptions options = {}) {
  return detail::make(tenon_arange, start, end, step, options.c_dtype(), options.c_device());
}
inline Tensor arange(Value start, Value end, TensorOptions options = {}) {
  return arange(start, end, 1, options);
}
inline Tensor arange(Value end, TensorOptions options = {}) {
  return arange(0, end, options);
}

inline Tensor linspace(double start, double end, Integer count, TensorOptions options = {}) {
  return detail::make(tenon_linspace, start, end, count, options.c_dtype(), options.c_device());
}
inline Tensor eye(Integer rows, Integer columns, TensorOptions options = {}) {
  return detail::make(tenon_eye, rows, columns, options.c_dtype(), options.c_device());
}
// As a template this loses a tie, so the braces of eye(3, {}) are a count of columns.
template <class = void>
Tensor eye(Integer size, TensorOptions options = {}) {
  return eye(size, size, options);
}

// Copies row-major values. Unless the options give a type, the tensor takes theirs.
template <class T>
Tensor tensor(const std::vector<T>& values, const Shape& shape, TensorOptions options = {}) {
  const auto copy = [&](const auto& elements) {
    return detail::make(tenon_from_host, elements.data(), elements.size() * sizeof(T), shape,
                        dtype_of<T>, options.c_device());
  };
  Tensor result;
  if constexpr (std::is_same_v<T, bool>) {
    result = copy(std::vector<std::uint8_t>(values.begin(), values.end()));
  } else {
    result = copy(values);
  }
  return detail::make(tenon_to, result, options.c_dtype(), nullptr);
}
template <class T>
Tensor tensor(const std::vector<T>& values, TensorOptions options = {}) {
  return tensor(values, Shape{static_cast<std::int64_t>(values.size())}, options);
}

// Values that are written out. As in PyTorch, 1.0 gives float32 and 1 gives int64.
template <class T>
Tensor tensor(std::initializer_list<T> values, const Shape& shape, TensorOptions options = {}) {
  return tensor(std::vector<T>(values), shape, options.or_type(detail::kLiteralType<T>));
}
template <class T>
Tensor tensor(std::initializer_list<T> values, TensorOptions options = {}) {
  return tensor(values, Shape{static_cast<std::int64_t>(values.size())}, options);
}
template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
Tensor tensor(T value, TensorOptions options = {}) {
  return tensor(std::initializer_list<T>{value}, Shape(), options);
}
template <class T>
Tensor tensor(std::initializer_list<std::initializer_list<T>> rows, TensorOptions options = {}) {
  std::vector<T> values;
  for (const std::initializer_list<T>& row : rows) {
    if (row.size() != rows.begin()->size()) {
      throw Error(ErrorCode::invalid_argument, "tensor: the rows differ in length");
    }
    values.insert(values.end(), row);
  }
  const Shape shape{static_cast<std::int64_t>(rows.size()),
                    static_cast<std::int64_t>(rows.begin()->size())};
  return tensor(values, shape, options.or_type(detail::kLiteralType<T>));
}

// Views the caller's memory, which must outlive the tensor, its views and the work that uses them.
// Strides count elements; none means row-major.
inline Tensor from_blob(void* data, const Shape& shape, DType dtype, Device device = {},
                        const Shape& strides = {}) {
  return detail::make(tenon_from_blob, data, shape, strides, dtype, device, nullptr, nullptr);
}
template <class T>
Tensor from_blob(T* data, const Shape& shape, Device device = {}, const Shape& strides = {}) {
  static_assert(!std::is_void_v<T>, "give a DType after the shape");
  static_assert(!std::is_const_v<T>, "a tensor can be written: cast away const, and freeze() it");
  return from_blob(data, shape, dtype_of<T>, device, strides);
}

// The same, calling `release()`, which must not throw, once Tenon has finished with the memory.
template <class Release>
Tensor from_blob(void* data, const Shape& shape, DType dtype, Device device, const Shape& strides,
                 Release release) {
  struct Owner {
    Release* release;
    ~Owner() { delete release; }
  } owner{new Release(std::move(release))};
  void (*const finish)(void*) = [](void* context) {
    const Owner last{static_cast<Release*>(context)};
    (*last.release)();
  };
  Tensor result =
      detail::make(tenon_from_blob, data, shape, strides, dtype, device, finish, owner.release);
  owner.release = nullptr;
  return result;
}

// A CPU tensor that `device` can copy to and from while the host carries on.
inline Tensor empty_pinned(const Shape& shape, DType dtype, Device device) {
  return detail::make(tenon_empty_pinned, shape, dtype, device);
}

}  // namespace tenon
