// Order statistics, covariances and distances.
#pragma once

#include <tenon/elementwise.hpp>
#include <tenon/math.hpp>
#include <tenon/shape.hpp>
#include <tenon/tensor.hpp>

#include <cstdint>
#include <string>

namespace tenon {
namespace detail {

// The last position along a dimension, which must have one.
inline std::int64_t last_position(const char* op, const Tensor& x, Integer dim) {
  if (x.size(dim) > 0) return x.size(dim) - 1;
  throw Error(ErrorCode::invalid_argument,
              op + (": has no value over the empty dimension of " + to_string(x.shape())));
}

}  // namespace detail

// The lower of the two middle elements, if there are two. NaN wins, here and in quantile().
inline ValuesAndIndices median(const Tensor& x, Integer dim, bool keepdim = false) {
  const std::int64_t last = detail::last_position("median", x, dim);
  const ValuesAndIndices sorted = sort(x, dim);
  const Tensor has_nan = isnan(sorted.values.narrow(dim, last, 1));
  const auto middle_of = [&](const Tensor& rows) {
    const Tensor middle = where(has_nan, rows.narrow(dim, last, 1), rows.narrow(dim, last / 2, 1));
    return keepdim ? middle : middle.squeeze(dim);
  };
  return {middle_of(sorted.values), middle_of(sorted.indices)};
}
inline Tensor median(const Tensor& x) {
  return median(x.flatten(), 0).values;
}

// Interpolates linearly between the two nearest elements.
inline Tensor quantile(const Tensor& x, double q, Integer dim, bool keepdim = false) {
  if (!(q >= 0 && q <= 1)) {
    throw Error(ErrorCode::invalid_argument, "quantile: q must be between 0 and 1");
  }
  const std::int64_t last = detail::last_position("quantile", x, dim);
  const double position = q * static_cast<double>(last);
  const auto below = static_cast<std::int64_t>(position);
  const double weight = position - static_cast<double>(below);

  const Tensor sorted = sort(x, dim).values;
  const Tensor highest = sorted.narrow(dim, last, 1);
  const Tensor lower = sorted.narrow(dim, below, 1);
  const Tensor between =
      weight > 0 ? lerp(lower, sorted.narrow(dim, below + 1, 1), weight) : lower * 1.0;
  const Tensor result = where(isnan(highest), highest, between);
  return keepdim ? result : result.squeeze(dim);
}
inline Tensor quantile(const Tensor& x, double q) {
  return quantile(x.flatten(), q, 0);
}

// The covariances of the rows of x[variables, observations], or the variance of a vector.
inline Tensor cov(const Tensor& x, double correction = 1) {
  const Tensor centred = x - x.mean(-1, /*keepdim=*/true);
  const double freedom = static_cast<double>(x.size(-1)) - correction;
  // The sum of many products overflows float16.
  const Tensor wide = centred.dtype() == DType::float16 ? centred.to(DType::float32) : centred;
  return (matmul(wide, wide.t()) / (freedom > 0 ? freedom : 0)).squeeze().to(centred.dtype());
}

// The distances [..., M, N] between the rows of a[..., M, D] and of b[..., N, D]. An eager call
// holds all M N D differences at once.
inline Tensor cdist(const Tensor& a, const Tensor& b, double p = 2) {
  if (a.dim() < 2 || b.dim() < 2 || a.size(-1) != b.size(-1)) {
    throw Error(ErrorCode::invalid_argument, "cdist: needs rows of one length, not " +
                                                 to_string(a.shape()) + " and " +
                                                 to_string(b.shape()));
  }
  return norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, -1);
}

}  // namespace tenon
