#pragma once

#include "tests/autodiff/finite_differences.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {

class GradientTest : public DeviceTest {
 protected:
  // In [-1, 1].
  Tensor real(const Shape& shape) { return input(shape, DType::float64); }

  static Tensor reals(const std::vector<double>& values) { return tensor(values, device()); }
  static Tensor indices(const std::vector<std::int64_t>& values) {
    return tensor(values, device());
  }

  // The gradient of the sum of what the function gives.
  static Tensor slopes(const std::function<Tensor(const Tensor&)>& function, const Tensor& x) {
    return grad([&](const Tensor& at) { return function(at).sum(); })(x);
  }
};

}  // namespace tenon::test

// Checks the first and second derivatives of an expression of x[0], x[1] and so on, at the inputs.
#define EXPECT_DERIVATIVES(expression, ...) \
  EXPECT_TRUE(has_derivatives([&](const Tensors& x) { return expression; }, {__VA_ARGS__}))
