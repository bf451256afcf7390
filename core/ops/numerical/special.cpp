// Branches are chosen after both are computed. So each is given an argument at which it is finite,
// which keeps NaN out of the gradients. That is done with `choose`, since min and max would halve a
// gradient at the boundary.
#include "core/ops/numerical/special.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "core/ops/copy.hpp"
#include "core/ops/elementwise.hpp"

namespace tenon::core {
namespace {

// Each polynomial interpolates its function at the Chebyshev nodes of t in [-1, 1]. The highest
// power comes first.

// (1 + 2 x) exp(x^2) erfc(x), where t = (x - kErfcxCentre) / (x + kErfcxCentre) and x >= 0.
constexpr double kErfcxCentre = 3.5;
constexpr double kErfcxFloat32[] = {
    -6.59951479e-05, 0.000448676533, -0.000359093662, -0.00408935974, 0.0191275099, -0.0488873995,
    0.0879767017,    -0.115074713,   0.097519642,     -0.0105568668,  -0.140009188, 1.24234926};
constexpr double kErfcxFloat64[] = {
    -1.2155186967957756e-09, 5.811094619015422e-11,   1.3911592311296799e-08,
    6.778448793564802e-10,   -9.711971328975727e-08,  -8.641744973204816e-09,
    6.025096057081062e-07,   -4.3051702801470573e-08, -3.814933907984698e-06,
    2.3272968965569266e-06,  2.4260839884956625e-05,  -4.2781721628905614e-05,
    -0.00012151232760165049, 0.0005643842605299897,   -0.00030226790250868746,
    -0.004215019878405747,   0.019099330945601945,    -0.0488233258310565,
    0.08798315382467885,     -0.11508959816001958,    0.09751909515326224,
    -0.010555596332221952,   -0.14000918013761943,    1.2423492448711544};

// erfinv(y) / y, where t is linear in log(kErfinvShift + w). w = -log(1 - y^2) runs from 0 to a
// little above the most that it can be for a y of that type.
constexpr double kErfinvShift = 6;
constexpr double kErfinvRangeFloat32 = 16;
constexpr double kErfinvRangeFloat64 = 37;
constexpr double kErfinvFloat32[] = {0.00103037162, -0.00130158564, -0.00466970321, 0.00793629755,
                                     0.00766499811, -0.0231980734,  0.00150513241,  0.0411216267,
                                     -0.037761329,  -0.0332434195,  0.101911188,    -0.0573918188,
                                     0.110704681,   1.54285539,     2.18262005};
constexpr double kErfinvFloat64[] = {
    0.0002548896465149376,  -0.00045436133187481097, -0.002509670759841101, 0.005123954328788243,
    0.010653150720589182,   -0.026531920837861444,   -0.0237522670864618,   0.08272950650228296,
    0.02170741003132057,    -0.17002759842065138,    0.02917236003364797,   0.23331566848188662,
    -0.12777119801562759,   -0.19708884807578936,    0.19889791905102527,   0.06219334518879143,
    -0.15346481692287228,   0.05413849699305887,     0.01413250851626186,   -0.03754483454069893,
    0.07335970170810115,    -0.06569314940699751,    -0.014328429422199201, 0.0882625476279396,
    -0.0883371963598647,    0.02685691782380791,     0.055001131563658205,  -0.11793360785301836,
    0.10445533871792827,    0.018146432949111106,    -0.16462133245670005,  0.1734117502807908,
    -0.0031794013411603904, -0.18285060570154713,    0.19717672736183178,   -0.04044110371950059,
    -0.12705326427157015,   0.1789386737138915,      -0.1201620870223582,   0.03635020344635332,
    0.14503004766543226,    0.2883099449551782,      2.5039586940807257,    3.005635728487199};

// Beyond this, exp(-x^2 / 2) is zero in every type.
constexpr double kGaussianEnd = 40;

DType real_result_type(const Tensor& x) {
  return is_floating(x.dtype) ? x.dtype : TENON_FLOAT32;
}

Tensor as_working_type(const Tensor& x) {
  return to(x, widened(real_result_type(x)));
}

Expression no_less_than(Expression x, double low) {
  return choose(x < low, x.constant(low), x);
}

Expression no_more_than(Expression x, double high) {
  return choose(x > high, x.constant(high), x);
}

// By Horner's rule, in as many programs as it takes.
Tensor polynomial(std::string_view op, const Tensor& t, std::span<const double> coefficients) {
  constexpr std::size_t kTermsPerProgram = 16;  // Each is three instructions.
  Tensor sum;
  while (!coefficients.empty()) {
    const auto terms = coefficients.first(std::min(kTermsPerProgram, coefficients.size()));
    sum = map(op, {t, sum.defined() ? sum : t}, t.dtype, [&](Expressions in) {
      Expression value = sum.defined() ? in[1] * in[0] + terms[0] : in[0].constant(terms[0]);
      for (const double coefficient : terms.subspan(1))
        value = value * in[0] + coefficient;
      return value;
    });
    coefficients = coefficients.subspan(terms.size());
  }
  return sum;
}

// exp(x^2) erfc(x), for an x that is not negative.
Tensor erfcx(std::string_view op, const Tensor& x) {
  const Tensor t = map(op, {x}, x.dtype, [](Expressions in) {
    return 1 - 2 * kErfcxCentre / (in[0] + kErfcxCentre);
  });
  const Tensor scaled = x.dtype == TENON_FLOAT64 ? polynomial(op, t, kErfcxFloat64)
                                                 : polynomial(op, t, kErfcxFloat32);
  return map(op, {scaled, x}, x.dtype, [](Expressions in) { return 0.5 * in[0] / (in[1] + 0.5); });
}

// exp(-scale x^2), for an x that is not negative and a scale that is a power of two. The rounding
// of x^2 would be magnified, so x is split into a part whose square is exact and a small rest.
Expression gaussian(Expression x, double scale) {
  constexpr double kSteps = 64;
  const Expression near = no_more_than(x, kGaussianEnd);
  const Expression coarse = compute(TENON_OP_ROUND, near * kSteps) / kSteps;
  return compute(TENON_OP_EXP, -scale * coarse * coarse) *
         compute(TENON_OP_EXP, -scale * (near - coarse) * (near + coarse));
}

}  // namespace

Tensor erfc(const Tensor& x) {
  constexpr double kTailStart = 0.5;  // Below it, 1 - erf(x) loses no digits.
  const Tensor wide = as_working_type(x);
  const Tensor tail = map("erfc", {wide}, wide.dtype,
                          [](Expressions in) { return no_less_than(in[0], kTailStart); });
  const Tensor result =
      map("erfc", {wide, tail, erfcx("erfc", tail)}, wide.dtype, [](Expressions in) {
        return choose(in[0] < kTailStart, 1 - compute(TENON_OP_ERF, in[0]),
                      gaussian(in[1], 1) * in[2]);
      });
  return to(result, real_result_type(x));
}

Tensor erfinv(const Tensor& x) {
  const Tensor y = as_working_type(x);
  const bool is_float64 = y.dtype == TENON_FLOAT64;
  const double range = is_float64 ? kErfinvRangeFloat64 : kErfinvRangeFloat32;
  const Tensor t = map("erfinv", {y}, y.dtype, [&](Expressions in) {
    const Expression w = -compute(TENON_OP_LOG, (1 - in[0]) * (1 + in[0]));
    return compute(TENON_OP_LOG1P, w / kErfinvShift) * (2 / std::log1p(range / kErfinvShift)) - 1;
  });
  const Tensor ratio = is_float64 ? polynomial("erfinv", t, kErfinvFloat64)
                                  : polynomial("erfinv", t, kErfinvFloat32);
  const Tensor result = map("erfinv", {y, ratio}, y.dtype, [](Expressions in) {
    const Expression is_pole = equal(compute(TENON_OP_ABS, in[0]), 1);
    return in[0] * choose(is_pole, in[0].constant(kInfinity), in[1]);
  });
  return to(result, real_result_type(x));
}

Tensor log_ndtr(const Tensor& x) {
  const Tensor wide = as_working_type(x);
  const Tensor distance = map("log_ndtr", {wide}, wide.dtype, [](Expressions in) {
    return choose(in[0] < 0, -in[0], no_more_than(in[0], kGaussianEnd));
  });
  // The mass of the nearer tail, without its factor exp(-x^2 / 2).
  const Tensor scaled_tail = erfcx("log_ndtr", distance / std::numbers::sqrt2) * 0.5;
  const Tensor result =
      map("log_ndtr", {wide, distance, scaled_tail}, wide.dtype, [](Expressions in) {
        const Expression left = compute(TENON_OP_LOG, in[2]) - 0.5 * in[1] * in[1];
        const Expression right = compute(TENON_OP_LOG1P, -(gaussian(in[1], 0.5) * in[2]));
        return choose(in[0] < 0, left, right);
      });
  return to(result, real_result_type(x));
}

}  // namespace tenon::core
