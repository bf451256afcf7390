// Factorisations and linear systems, as in torch.linalg, for batches of float32 or float64
// matrices. One that is singular or not positive definite is an error: at once on the CPU, and at
// the next wait elsewhere.
#pragma once

#include <tenon/c/linalg.h>
#include <tenon/elementwise.hpp>
#include <tenon/tensor.hpp>

namespace tenon {

// The lower triangular L for which a = L L^T, or with `upper` its transpose.
inline Tensor cholesky(const Tensor& a, bool upper = false) {
  return detail::make(tenon_cholesky, a, upper);
}

struct FactorAndInfo {
  Tensor factor;
  Tensor info;  // 0, or the order of the first leading minor that is not positive definite.
};

// The same, where a matrix that is not positive definite gives NaN instead of an error.
inline FactorAndInfo cholesky_ex(const Tensor& a, bool upper = false) {
  tenon_tensor* factor = nullptr;
  tenon_tensor* info = nullptr;
  check(tenon_cholesky_ex(a.handle(), upper, &factor, &info));
  return {Tensor(factor), Tensor(info)};
}

// The x for which a x = b, given cholesky(a, upper).
inline Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper = false) {
  return detail::make(tenon_cholesky_solve, b, factor, upper);
}

// The x for which a x = b or, without `left`, x a = b. Only one triangle of `a` is read.
inline Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left = true,
                               bool unitriangular = false) {
  return detail::make(tenon_solve_triangular, a, b, upper, left, unitriangular);
}

// The x for which a x = b, where b holds matrices or vectors.
inline Tensor solve(const Tensor& a, const Tensor& b) {
  return detail::make(tenon_solve, a, b);
}
inline Tensor inv(const Tensor& a) {
  return detail::make(tenon_inv, a);
}

struct SignAndLogarithm {
  Tensor sign;
  Tensor logabsdet;
};

// A singular matrix is no error for these three.
inline Tensor det(const Tensor& a) {
  return detail::make(tenon_det, a);
}
inline SignAndLogarithm slogdet(const Tensor& a) {
  tenon_tensor* sign = nullptr;
  tenon_tensor* logabsdet = nullptr;
  check(tenon_slogdet(a.handle(), &sign, &logabsdet));
  return {Tensor(sign), Tensor(logabsdet)};
}
// NaN where the determinant is negative.
inline Tensor logdet(const Tensor& a) {
  const SignAndLogarithm parts = slogdet(a);
  return parts.logabsdet + log(parts.sign);
}

}  // namespace tenon
