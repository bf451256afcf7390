// A recurrent layer as one product for its inputs, and one node for all its steps.
#pragma once

#include <tenon/plugin/node.h>

#include <optional>
#include <vector>

#include "core/tensor/tensor.hpp"

namespace tenon::core {

// With D directions, H hidden units and G gates, which are in the order of TENON_NODE_RECURRENT.
struct RecurrentLayer {
  tenon_recurrent_params params;
  Tensor x;              // [steps, batch, features]
  Tensor input_weights;  // [D, G * H, features]
  Tensor state_weights;  // [D, G * H, H]
  // The rest may be undefined.
  Tensor biases;               // [D, 2 * G * H]: those of the input, and then those of the state.
  Tensor lengths;              // int32[batch]
  std::vector<Tensor> states;  // The hidden state and an LSTM's memory, each [D, batch or 1, H].
};

// Every hidden state as [steps, D, batch, H], and then the last states as [D, batch, H]. Gives
// nothing, and dispatches nothing, if an operand is empty or has another shape or type, or if the
// backend has no kernel or a gradient is being taken: only the caller can spell the steps out as a
// loop.
std::optional<std::vector<Tensor>> try_recurrent(const RecurrentLayer& layer);

}  // namespace tenon::core
