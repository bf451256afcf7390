// Indices, dimensions and sizes, alone and in lists. None can be made from a floating-point number.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon {
namespace detail {

template <class T>
using IfNumber = std::enable_if_t<std::is_convertible_v<const T&, std::int64_t>, int>;

// Of the types that convert to a number, only the integers have a remainder.
template <class T, IfNumber<T> = 0>
using IfInteger = decltype(std::declval<const T&>() % 1, 0);

template <class T>
using IfPlainInteger = std::enable_if_t<!std::is_class_v<T>, IfInteger<T>>;

}  // namespace detail

// A parameter that takes whatever std::int64_t does, except a floating-point number: x[1.7] is a
// compile error, where it would otherwise mean x[1].
class Integer {
 public:
  constexpr Integer() noexcept = default;

  template <class T, detail::IfPlainInteger<T> = 0>
  constexpr Integer(T value) noexcept : value_(static_cast<std::int64_t>(value)) {}

  // From the likes of std::atomic<int>, which cannot be copied.
  template <class T, std::enable_if_t<std::is_class_v<T>, detail::IfInteger<T>> = 0>
  constexpr Integer(const T& value) : value_(static_cast<std::int64_t>(value)) {}

  template <class T, std::enable_if_t<std::is_floating_point_v<T>, int> = 0>
  Integer(T) = delete;  // An index, dimension or size must be an integer: round it, and cast.

  constexpr operator std::int64_t() const noexcept { return value_; }

 private:
  std::int64_t value_ = 0;
};

// Sizes or strides: a vector that prints as [2, 3].
struct Shape : std::vector<std::int64_t> {
  Shape() = default;
  Shape(std::vector<std::int64_t> values) : vector(std::move(values)) {}
  Shape(std::initializer_list<Integer> values) : vector(values.begin(), values.end()) {}
  template <class T, detail::IfPlainInteger<T> = 0>
  Shape(std::initializer_list<T> values) : vector(values.begin(), values.end()) {}
  explicit Shape(Integer count, Integer value = 0)
      : vector(static_cast<std::size_t>(count), value) {}
  template <class Iterator, detail::IfInteger<decltype(*std::declval<Iterator&>())> = 0>
  Shape(Iterator first, Iterator last) : vector(first, last) {}
};

inline std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) {
    text += (text.empty() ? "" : ", ") + std::to_string(size);
  }
  return '[' + text + ']';
}

inline std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << to_string(shape);
}

// A list of dimensions or sizes that can be written as one number: sum(x, 1), sum(x, {0, 2}).
class Dims {
 public:
  Dims() = default;
  // Not from a bool, which is meant for `keepdim`.
  template <class T, std::enable_if_t<!std::is_same_v<T, bool>, detail::IfInteger<T>> = 0>
  Dims(T value) : values_{static_cast<std::int64_t>(value)} {}
  Dims(std::initializer_list<Integer> values) : values_(values.begin(), values.end()) {}
  template <class T, detail::IfPlainInteger<T> = 0>
  Dims(std::initializer_list<T> values) : values_(values.begin(), values.end()) {}
  Dims(std::vector<std::int64_t> values) : values_(std::move(values)) {}

  const std::vector<std::int64_t>& values() const noexcept { return values_; }

 private:
  std::vector<std::int64_t> values_;
};

}  // namespace tenon
