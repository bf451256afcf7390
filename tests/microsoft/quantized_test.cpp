// QAttention and DynamicQuantizeLSTM, against float work on the numbers that the integers stand
// for.
#include "tests/microsoft/fixture.hpp"

namespace tenon::test {
namespace {

class QuantizedLayers : public MicrosoftTest {
 protected:
  Tensor bytes(const Shape& shape, DType dtype) {
    const double middle = dtype == DType::uint8 ? 128 : 0;
    return clamp(round(normal(shape) * 50) + middle, middle - 128, middle + 127).to(dtype);
  }

  Tensor scales(const Shape& shape) { return abs(normal(shape)) * 0.003 + 0.002; }

  static Tensor reals(const Tensor& integers, const Tensor& scale, const Tensor& zero_point) {
    return (integers.to(DType::float32) - zero_point.to(DType::float32)) * scale;
  }

  // What is left of x after quantising it over its own range.
  static Tensor rounded_to_bytes(const Tensor& x) {
    const Tensors parts = run_for(3, "DynamicQuantizeLinear", 11, {x});
    return reals(parts[0], parts[1], parts[2]);
  }
};
TENON_TEST_ON_DEVICES(QuantizedLayers);

TEST_P(QuantizedLayers, QAttentionIsAttentionOnTheDequantisedFactors) {
  const Messages attributes{attribute("num_heads", 2), attribute("unidirectional", 1)};
  const Names outputs{"y", "present"};
  const Tensor bias = normal({24});
  const Tensor x_scale = full({}, 0.02);
  const Tensor x_zero = full({}, 120, DType::uint8);
  for (const Shape& columns : {Shape{}, Shape{24}}) {
    const DType dtype = columns.empty() ? DType::uint8 : DType::int8;
    const Tensor w = bytes({6, 24}, dtype);
    const Tensor w_scale = scales(columns);
    const Tensor w_zero = bytes(columns, dtype);
    for (const std::int64_t length : {4, 1, 7}) {
      const Tensor x = bytes({2, length, 6}, DType::uint8);
      const Tensor past = normal({2, 2, 2, 3, 4});
      const Tensor mask = int32s({length + 3, 2});
      const Tensors got =
          call("QAttention", {x, w, bias, x_scale, w_scale, mask, x_zero, w_zero, past}, attributes,
               outputs);
      const Tensors wanted = call(
          "Attention", {reals(x, x_scale, x_zero), reals(w, w_scale, w_zero), bias, mask, past},
          attributes, outputs);
      EXPECT_TRUE(is_close(got[0], wanted[0], kRounding));
      EXPECT_TRUE(is_close(got[1], wanted[1], kRounding));
    }
    EXPECT_TRUE(rejects("'weight_scale' is float32[5]", "QAttention",
                        {bytes({1, 5, 6}, DType::uint8), w, bias, x_scale, scales({5})},
                        attributes));
  }
}

// The longer sequence is a loop in the program, and the others are unrolled.
TEST_P(QuantizedLayers, DynamicQuantizeLstmRoundsItsInputOnceAndItsStateAtEachStep) {
  constexpr std::int64_t kHidden = 3;
  const Tensor w = bytes({2, 5, 4 * kHidden}, DType::int8);
  const Tensor r = bytes({2, kHidden, 4 * kHidden}, DType::int8);
  const Tensor w_scale = scales({2, 4 * kHidden});
  const Tensor w_zero = zeros({2, 4 * kHidden}, DType::int8);
  const Tensor r_scale = scales({2});
  const Tensor r_zero = bytes({2}, DType::int8);
  const Tensor biases = normal({2, 8 * kHidden});

  const auto pass = [&](const Tensor& x, int direction) {
    const Tensor inputs =
        matmul(rounded_to_bytes(x), reals(w[direction], w_scale[direction], w_zero[direction])) +
        biases[direction].view({2, -1}).sum({0});
    const Tensor recurrence = reals(r[direction], r_scale[direction], r_zero[direction]);
    Tensor hidden = zeros({x.size(1), kHidden});
    Tensor memory = hidden;
    Tensors all(x.size(0));
    for (std::int64_t step = 0; step < x.size(0); ++step) {
      const std::int64_t time = direction == 0 ? step : x.size(0) - 1 - step;
      const Tensor sums = inputs[time] + matmul(rounded_to_bytes(hidden), recurrence);
      const auto gate = [&](int number) { return sums.narrow(1, number * kHidden, kHidden); };
      memory = sigmoid(gate(2)) * memory + sigmoid(gate(0)) * tanh(gate(3));
      all[time] = hidden = sigmoid(gate(1)) * tanh(memory);
    }
    return stack(all);
  };

  const std::string type = "DynamicQuantizeLSTM";
  const Messages attributes{attribute("direction", "bidirectional"), attribute("hidden_size", 3)};
  for (const std::int64_t length : {3, 1, 9}) {
    const Tensor x = normal({length, 2, 5});
    EXPECT_TRUE(gives(stack({pass(x, 0), pass(x, 1)}, 1), type,
                      {x, w, r, biases, {}, {}, {}, {}, w_scale, w_zero, r_scale, r_zero},
                      attributes));
  }
  EXPECT_TRUE(rejects(
      "must have the shape [2] or [2, 12]", type,
      {normal({3, 2, 5}), w, r, biases, {}, {}, {}, {}, scales({2, 5}), w_zero, r_scale, r_zero},
      attributes));
}

}  // namespace
}  // namespace tenon::test
