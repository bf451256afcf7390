// RNN, GRU and LSTM.
#pragma once

#include <functional>

#include "core/model/operator.hpp"

namespace tenon::core::onnx {

// The weights that one direction of a layer applies to its input, or to its hidden state.
struct LayerWeights {
  Tensor matrix;  // [gates * hidden size, features]
  // As the op `linear`. An LSTM always gives it the whole matrix.
  std::function<Tensor(const Tensor& x, const Tensor& matrix, const Tensor& bias)> linear;
};

using LayerWeightsReader = LayerWeights (*)(const Call& call, std::size_t input, int direction);

// ONNX's LSTM, with the weights of inputs 1 and 2 in another form.
Operator lstm_layer(std::string_view name, LayerWeightsReader read_weights);

}  // namespace tenon::core::onnx
