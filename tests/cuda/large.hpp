// Work large enough to reach the GPU kernels that the op table's shapes do not, checked against the
// CPU. Products take small whole numbers, so every order of summing gives the same bits.
#pragma once

#include <algorithm>
#include <functional>

#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(const Tensors&)>;

inline constexpr DType kTypes[] = {DType::float16, DType::bfloat16, DType::float32, DType::float64};

class Large : public DeviceTest {
 protected:
  void SetUp() override {
    if (device() == Device::cpu()) GTEST_SKIP() << "the CPU is the reference";
    manual_seed(0);
  }

  static Tensor whole(const Shape& shape) { return floor(rand(shape) * 3) - 1; }

  // The first operand, and any with the result's shape, are inputs; the others are weights. A
  // frozen residual would stay out of a 16-bit product's kernel. `roundings` is the error allowed,
  // in units of the type's epsilon times the largest result. The reference is in float32.
  static void expect_as_on_cpu(const Function& function, const Tensors& operands,
                               double roundings = 0) {
    const Tensor wanted = function(operands);
    for (const DType dtype : kTypes) {
      Tensors placed;
      for (const Tensor& operand : operands) {
        placed.push_back(operand.to(device(), dtype));
        if (placed.size() > 1 && operand.shape() != wanted.shape()) placed.back().freeze();
      }
      Tensor actual;
      const Graph graph = capture(device(), [&] { actual = function(placed); });
      graph.replay();
      const Tensor rounded = wanted.to(dtype).to(DType::float32);
      const Tensor difference = abs(actual.cpu().to(DType::float32) - rounded);
      const double unit = std::max(epsilon(dtype), epsilon(DType::float32));
      EXPECT_LE(difference.max().item<float>(), roundings * unit * abs(wanted).max().item<float>())
          << graph.plan();
    }
  }
};

}  // namespace tenon::test
