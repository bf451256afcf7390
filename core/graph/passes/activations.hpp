// The activations that are piecewise polynomials, and so have no opcode of their own.
#pragma once

#include <optional>

#include "core/graph/passes/term.hpp"

namespace tenon::core {

// The epilogue that makes `result` of `x`, if that is a hard swish or a leaky ReLU.
std::optional<tenon_epilogue> piecewise_activation(const Term& result, const Tensor& x);

}  // namespace tenon::core
