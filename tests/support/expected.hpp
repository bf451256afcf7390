// What a result should be, and how far it may stray.
#pragma once

#include <vector>

#include "tests/support/array.hpp"

namespace tenon::test {

// The slack of an element that has no one right value.
inline constexpr double kAnyValue = -1;

// An element matches if it is the rounding of some number within `slack` of the exact value, so a
// 16-bit result has no allowance beyond its own last rounding. NaN matches NaN.
struct Expected {
  Expected() = default;
  Expected(Array exact) : exact(std::move(exact)), slack(this->exact.values.size()) {}
  Expected(DType dtype, const Shape& shape) : Expected(Array(dtype, shape)) {}

  void set(std::int64_t position, Number value, double error) {
    exact.values[position] = value;
    slack[position] = error;
  }

  Array exact;  // Its values need not be rounded to its type.
  std::vector<double> slack;
  bool signed_zeros = false;  // Whether -0 differs from 0.
};

// Empty if `actual` matches in type, shape and values; otherwise what is wrong with it.
std::string mismatch(const Array& actual, const Expected& expected);

}  // namespace tenon::test
