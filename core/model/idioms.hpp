// Functions that ONNX lacks, and that exporters therefore spell out, less well than the framework
// computed them. Tenon computes the function that was meant.
#pragma once

#include <span>

#include "core/model/network.hpp"
#include "core/tensor/tensor.hpp"

namespace tenon::core::onnx {

// Finds atan2, which PyTorch's exporters write as a division, an Atan and two Wheres. That form is
// NaN at the origin and -pi on the negative axis, where the empty bins of a spectrum lie.
// `tensors` are the model's, by TensorId.
void recognize_idioms(Network& network, std::span<const Tensor> tensors);

}  // namespace tenon::core::onnx
