// What the tests of the quantised kinds of node share.
#pragma once

#include <functional>
#include <random>

#include "tests/quantized_kernels/reference.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {

inline constexpr tenon_epilogue kEveryActivation[] = {
    {TENON_ACTIVATION_NONE}, {TENON_ACTIVATION_RELU},      {TENON_ACTIVATION_CLAMP, -0.5, 0.75},
    {TENON_ACTIVATION_GELU}, {TENON_ACTIVATION_GELU_TANH}, {TENON_ACTIVATION_SILU}};

// An activation's slope is at most this.
inline constexpr double kSteepest = 1.2;

class QuantizedTest : public DeviceTest {
 protected:
  void TearDown() override;

  Numbers whole(std::int64_t count, std::int64_t low, std::int64_t high);
  // Exact in `dtype`.
  Numbers reals(std::int64_t count, double low, double high, DType dtype = DType::float32);
  // Whole numbers that are normally distributed, as trained weights are, and clamped.
  Numbers bell(std::int64_t count, double mean, double deviation, double low, double high);

  // Undefined for no values; one value is repeated by a stride of 0. On the CPU, the tensor ends
  // where an unreadable page starts, so that reading past it is a crash.
  static Tensor operand(const Numbers& values, const Shape& shape, DType dtype);

  // What `work` writes to `y`, in a graph. On the CPU, 1, 2 and 5 threads must give the same bits.
  static Numbers replay(const std::function<void()>& work, Tensor y);

  // Whether each is between its bounds. Bounds that are NaN want NaN.
  static testing::AssertionResult lie_between(const Numbers& actual, const Numbers& low,
                                              const Numbers& high);

 private:
  std::mt19937_64 engine_;
};

}  // namespace tenon::test
