// Shapes, strides and lists of dimensions.
#pragma once

#include <tenon/c/types.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <numeric>
#include <span>
#include <string>
#include <string_view>

#include "core/tensor/size.hpp"

namespace tenon::core {

[[noreturn]] void refuse_rank(std::size_t rank);

// An entry for each dimension, held inline. Growing past TENON_MAX_TENSOR_RANK throws.
template <class T>
class PerDimension {
 public:
  PerDimension() = default;
  PerDimension(std::initializer_list<T> values)
      : PerDimension(std::span(values.begin(), values.size())) {}
  explicit PerDimension(std::span<const T> values) : size_(checked_size(values.size())) {
    std::copy(values.begin(), values.end(), begin());
  }
  // Integers become sizes.
  template <std::convertible_to<T> Other>
  PerDimension(const PerDimension<Other>& other) : size_(other.size()) {
    std::copy(other.begin(), other.end(), begin());
  }

  static PerDimension filled(int size, T value) {
    PerDimension result;
    result.size_ = checked_size(size);
    std::fill(result.begin(), result.end(), value);
    return result;
  }
  // 0, 1, ..., size - 1.
  static PerDimension iota(int size) {
    PerDimension result = filled(size, 0);
    std::iota(result.begin(), result.end(), 0);
    return result;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return values_.data(); }
  T* end() { return begin() + size_; }
  const T* begin() const { return values_.data(); }
  const T* end() const { return begin() + size_; }
  T& operator[](int64_t i) { return values_[i]; }
  T operator[](int64_t i) const { return values_[i]; }
  T& back() { return values_[size_ - 1]; }
  T back() const { return values_[size_ - 1]; }

  bool contains(T value) const { return std::find(begin(), end(), value) != end(); }
  // Wraps around, unless check_shape() has passed it.
  Size product() const { return std::accumulate(begin(), end(), Size(1), std::multiplies<Size>()); }

  // The entries from `first` up to, but not including, `last`.
  PerDimension slice(int first, int last) const {
    return PerDimension(std::span(begin() + first, begin() + last));
  }
  PerDimension slice(int first) const { return slice(first, size_); }

  void push_back(T value) { insert(size_, value); }
  void insert(int position, T value) {
    size_ = checked_size(size_ + 1);
    std::copy_backward(begin() + position, end() - 1, end());
    values_[position] = value;
  }
  void erase(int position) {
    std::copy(begin() + position + 1, end(), begin() + position);
    --size_;
  }

  friend PerDimension operator+(PerDimension front, const PerDimension& back) {
    for (const T value : back)
      front.push_back(value);
    return front;
  }
  friend bool operator==(const PerDimension& a, const PerDimension& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  static int checked_size(std::size_t size) {
    if (size > TENON_MAX_TENSOR_RANK) refuse_rank(size);
    return static_cast<int>(size);
  }

  int size_ = 0;
  std::array<T, TENON_MAX_TENSOR_RANK> values_{};
};

// Plain integers, such as axes or the extents of a window.
using Dims = PerDimension<int64_t>;
// Sizes or strides, which may be symbolic.
using Shape = PerDimension<Size>;

// Fixes each size.
Dims fixed(const Shape& shape);

// The entries of a shape that has no symbolic ones, as the C API and the plugin ABI take them.
inline const int64_t* as_integers(const Shape& plain) {
  static_assert(sizeof(Size) == sizeof(int64_t));
  return reinterpret_cast<const int64_t*>(plain.begin());
}

// Such as "[2, 3]".
void append(std::string& out, const Shape& shape);

// A dimension that may count from the end, as one of 0 to rank - 1.
int wrap_dim(std::string_view op, int64_t dim, int rank);

// The same for each of a list, in which none may come twice.
Dims wrap_dims(std::string_view op, const Dims& dims, int rank);

// Refuses negative sizes, and shapes whose strides or bytes could overflow.
void check_shape(std::string_view op, const Shape& shape);

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);
Shape row_major_strides(const Shape& shape);

}  // namespace tenon::core
