// Shape arithmetic on symbolic sizes, so that one program serves every length.
#pragma once

#include <optional>

#include "core/model/operator.hpp"

namespace tenon::core::onnx {

// The outputs of a node that has a symbolic input, as symbolic or known values. Nothing if no rule
// applies. The node then runs on the device, where a size is data like any other.
std::optional<Values> compute_on_sizes(const Operator& op, const Call& call);

}  // namespace tenon::core::onnx
