// The activations that an operator's attributes can name, as those of an LSTM do.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/node/expression.hpp"

namespace tenon::core::onnx {

struct ActivationKind {
  std::string_view name;
  std::optional<double> alpha;  // The defaults of the parameters that it takes.
  std::optional<double> beta;
  Expression (*formula)(Expression x, double alpha, double beta);
};

// Null if there is none. Exporters differ in their capitals.
const ActivationKind* find_activation(std::string name);

}  // namespace tenon::core::onnx
