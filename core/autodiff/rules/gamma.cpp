// The implicit reparameterisation of a gamma draw x: as its concentration a changes, x moves so
// that its quantile P(a, x) stays the same. So d log(x) / da = -(dP / da) / (x p(x)), where p is
// the density. That has no closed form, and is summed over a new last dimension.
#include <limits>

#include "core/autodiff/rules.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/reduce.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::autodiff {
namespace {

// The logarithm of the draw up to which the series is used.
constexpr double kSeriesEnd = 1;

Tensor sum_of_terms(const Tensor& terms) {
  return reduce(TENON_REDUCE_SUM, terms, {-1}, /*keepdim=*/false);
}

// The sum over k of x^k / (a (a + 1) ... (a + k)) (digamma(a + k + 1) - log(x)).
Tensor slope_by_series(const Tensor& a, const Tensor& log_x) {
  constexpr int kTerms = 28;
  const Tensor k = arange(0, kTerms, 1, TENON_FLOAT64, a.device());
  const Tensor next = a + (k + 1);
  const Tensor log_rising = apply(TENON_FN_LGAMMA, {next}) - apply(TENON_FN_LGAMMA, {a});
  return sum_of_terms(apply(TENON_FN_EXP, {k * log_x - log_rising}) *
                      (apply(TENON_FN_DIGAMMA, {next}) - log_x));
}

// The integral of (log(x) - digamma(a) + u) exp(a u - x expm1(u)), from u = 0 to whichever infinity
// keeps the first factor's sign. It uses the trapezoidal rule in t, where u is exp(t - exp(-t))
// times about the distance over which the integrand falls off.
Tensor slope_by_quadrature(const Tensor& a, const Tensor& log_x) {
  constexpr double kStep = 0.1;
  const Tensor t = arange(-3.6, 4.3, kStep, TENON_FLOAT64, a.device());
  const Tensor decay = apply(TENON_FN_EXP, {-1 * t});

  const Tensor x = apply(TENON_FN_EXP, {log_x});
  const Tensor gap = log_x - apply(TENON_FN_DIGAMMA, {a});
  const Tensor reach = 1 / (apply(TENON_FN_ABS, {a - x}) + apply(TENON_FN_SQRT, {x}));
  const Tensor u =
      where(apply(TENON_FN_LT, {gap, 0}), -1 * reach, reach) * apply(TENON_FN_EXP, {t - decay});
  const Tensor integrand =
      (gap + u) * apply(TENON_FN_EXP, {a * u - x * apply(TENON_FN_EXPM1, {u})});
  return sum_of_terms(integrand * u * (1 + decay) * kStep);
}

// For a huge concentration the sums cancel, but the draw is as good as normal: a + z sqrt(a). For a
// tiny one the slope is kept finite, since the cotangent of a draw that underflowed is zero.
Tensor at_extremes(const Tensor& slope, const Tensor& a, const Tensor& log_x) {
  constexpr double kHuge = 1e10;
  const Tensor is_huge = apply(TENON_FN_GT, {a, kHuge});
  const Tensor inverse = apply(TENON_FN_EXP, {-1 * where(is_huge, log_x, 0)});
  const Tensor finite = apply(TENON_FN_MINIMUM, {slope, std::numeric_limits<double>::max()});
  return where(is_huge, 0.5 * (inverse + 1 / a), finite);
}

}  // namespace

void pull_back_log_gamma_draw(Backward& step) {
  const Tensor a = unsqueeze(step.input(1), -1);
  const Tensor log_x = unsqueeze(step.output(), -1);
  // Each form is given a draw at which it is finite.
  const Tensor is_small = apply(TENON_FN_LE, {log_x, kSeriesEnd});
  const Tensor series = slope_by_series(a, where(is_small, log_x, kSeriesEnd));
  const Tensor quadrature = slope_by_quadrature(a, where(is_small, kSeriesEnd, log_x));
  const Tensor slope = where(select(is_small, -1, 0), series, quadrature);
  step.gradients[1] = step.cotangent() * at_extremes(slope, step.input(1), step.output());
}

}  // namespace tenon::core::autodiff
