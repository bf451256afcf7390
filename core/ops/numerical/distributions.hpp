// Draws whose parameters are tensors, as <tenon/c/random.h> describes them. Each is a fixed list of
// nodes, so it can be captured, and is computed in float64.
#pragma once

#include "core/ops/random.hpp"

namespace tenon::core {

Tensor draw_gamma(const Generator& generator, const Tensor& concentration);
Tensor draw_beta(const Generator& generator, const Tensor& a, const Tensor& b);
Tensor draw_exponential(const Generator& generator, const Tensor& rate);
Tensor draw_poisson(const Generator& generator, const Tensor& rate);
Tensor draw_bernoulli(const Generator& generator, const Tensor& p);
Tensor draw_multinomial(const Generator& generator, const Tensor& weights, int64_t count,
                        bool replacement);

}  // namespace tenon::core
