// Factorisations and linear systems, as <tenon/c/linalg.h> describes them.
#pragma once

#include <utility>

#include "core/tensor/tensor.hpp"

namespace tenon::core {

Tensor cholesky(const Tensor& a, bool upper);
// The factor and its `info`.
std::pair<Tensor, Tensor> cholesky_ex(const Tensor& a, bool upper);
Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper);

Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left,
                        bool unitriangular);
Tensor solve(const Tensor& a, const Tensor& b);
Tensor inv(const Tensor& a);

Tensor det(const Tensor& a);
// The sign, and the logarithm of the magnitude.
std::pair<Tensor, Tensor> slogdet(const Tensor& a);

}  // namespace tenon::core
