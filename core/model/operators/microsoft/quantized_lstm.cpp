// DynamicQuantizeLSTM: an LSTM with 8-bit weights. Its input is quantised once, over the range of
// all its steps, and its hidden state anew at each step.
#include "core/model/operators/microsoft/family.hpp"
#include "core/model/operators/recurrent.hpp"
#include "core/ops/quantized.hpp"

namespace tenon::core::onnx::microsoft {
namespace {

// The weights are [directions, features, 4 * hidden size], the transpose of an LSTM's.
LayerWeights quantized_weights(const Call& call, std::size_t input, int direction) {
  enum { kInputWeights = 1, kInputScale = 8, kStateScale = 10 };
  const Tensor weights = with_rank(call, input, 3);
  const auto parameter = [&](std::size_t position) {
    const Tensor all = call[position];
    const Shape per_direction{weights.shape[0]};
    const Shape per_column{weights.shape[0], weights.shape[2]};
    if (all.shape != per_direction && all.shape != per_column) {
      refuse("input ", position, " is ", all, ", but a scale or zero point of ", weights,
             " must have the shape ", per_direction, " or ", per_column);
    }
    return select(all, 0, direction);
  };
  const std::size_t first = input == kInputWeights ? kInputScale : kStateScale;
  const auto product = [scale = parameter(first), zero_point = parameter(first + 1)](
                           const Tensor& x, const Tensor& matrix, const Tensor& bias) {
    return quantized_matmul({require_floats(x)}, {transpose(matrix, 0, 1), scale, zero_point},
                            {.bias = bias});
  };
  return {transpose(select(weights, 0, direction), 0, 1), product};
}

}  // namespace

Operators quantized_lstm_rows() {
  return {with_schema(lstm_layer("com.microsoft.DynamicQuantizeLSTM", quantized_weights),
                      {12,
                       {"activation_alpha", "activation_beta", "activations", "clip", "direction",
                        "hidden_size", "input_forget"}})};
}

}  // namespace tenon::core::onnx::microsoft
