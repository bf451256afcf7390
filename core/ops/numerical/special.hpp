// Relatives of the error function that keep their relative accuracy in the tails. Each is a few
// elementwise programs of the common opcodes, so every backend has them.
#pragma once

#include "core/tensor/tensor.hpp"

namespace tenon::core {

Tensor erfc(const Tensor& x);
Tensor erfinv(const Tensor& x);
// The logarithm of the standard normal distribution function.
Tensor log_ndtr(const Tensor& x);

}  // namespace tenon::core
