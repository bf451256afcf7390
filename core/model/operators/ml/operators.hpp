// The operators of the ai.onnx.ml domain. They keep their weights in attributes, which are checked
// and converted once, when the model is loaded.
#pragma once

#include <span>

#include "core/model/network.hpp"
#include "core/tensor/tensor.hpp"

namespace tenon::core::onnx {

// Gives each step of the domain an implementation of its own, and frees its attributes. The rows of
// ml_operators() cannot run without this. `tensors` are the model's, by TensorId.
void prepare_ml_steps(Network& network, std::span<const Tensor> tensors);

}  // namespace tenon::core::onnx
