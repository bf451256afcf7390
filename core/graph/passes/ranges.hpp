// Which numbers a rewrite may move. Algebra that only changes the rounding of ordinary numbers can
// overflow, underflow or undo a deliberate rounding when they are extreme.
#pragma once

#include <optional>

#include "core/graph/constants.hpp"

namespace tenon::core {

// Whether multiplying by this earlier or later can only matter at the very ends of float32's range.
bool is_ordinary_factor(double factor);
// If these are constants that are all such factors, a power of two that none exceeds in size.
std::optional<double> bound_of_factors(Constants& constants, const Tensor& factors);

// Whether the addend is a constant that is small throughout. A large one may be a mask, or may be
// there to round the sum, as in x + 2^23 - 2^23.
bool is_ordinary_addend(Constants& constants, const Tensor& addend);

// Whether the constant `factors` can be moved into the constant `weights` of a product with this
// precision: each is ordinary, and no scaled weight overflows or underflows.
bool can_scale(Constants& constants, const Tensor& weights, const Tensor& factors,
               Precision precision);

}  // namespace tenon::core
