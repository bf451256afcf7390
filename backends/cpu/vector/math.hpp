// Transcendental functions of float32 vectors, to a few units in the last place.
//
// Each polynomial is a minimax fit of the relative error, highest power first.
#pragma once

#include <cmath>
#include <limits>

#include "backends/common/scalar_math.hpp"
#include "backends/cpu/vector/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

using Floats = Vector<float>;
using Integers = Vector<std::int32_t>;

inline constexpr int kFractionBits = 23;
inline constexpr std::int32_t kExponentBias = 127;
// ln 2 in two parts, for Cody-Waite reduction: the first times an exponent is exact.
inline constexpr float kLn2High = 0x1.62e4p-1F;
inline constexpr float kLn2Low = 0x1.7f7d1cp-20F;

HWY_INLINE Integers bits_of(Floats v) {
  return hn::BitCast(Tag<std::int32_t>(), v);
}

HWY_INLINE Floats from_bits(Integers bits) {
  return hn::BitCast(Tag<float>(), bits);
}

template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats result = splat(highest);
  ((result = hn::MulAdd(result, x, splat(rest))), ...);
  return result;
}

// exp(x) = fraction * 2^n. The low bits of `exponent` hold n plus the bias of a float.
struct ExpParts {
  Floats fraction;
  Integers exponent;
};

HWY_INLINE ExpParts split_exp(Floats x) {
  const Floats rounder = splat(0x1.8p23F + kExponentBias);  // Adding it rounds to an integer.
  const Floats shifted = hn::MulAdd(x, splat(static_cast<float>(M_LOG2E)), rounder);
  const Floats n = hn::Sub(shifted, rounder);
  const Floats r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  return {
      polynomial(r, 0.0013814467F, 0.008368781F, 0.041668393F, 0.1666652F, 0.49999994F, 1.0F, 1.0F),
      bits_of(shifted)};
}

// exp(x) for x <= 0. Gives zero in place of a subnormal result, which many processors are slow at.
HWY_INLINE Floats decay(Floats x) {
  const ExpParts parts = split_exp(x);
  const Floats scale = from_bits(hn::ShiftLeft<kFractionBits>(parts.exponent));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87.33F)), hn::Mul(parts.fraction, scale));
}

HWY_INLINE Vector<double> decay(Vector<double> x) {
  HWY_ALIGN double lanes[kLanes<double>];
  hn::Store(x, Tag<double>(), lanes);
  for (double& lane : lanes) {
    lane = std::exp(lane);
  }
  return hn::Load(Tag<double>(), lanes);
}

HWY_INLINE Floats exp(Floats x) {
  // Past these bounds the result is zero or infinite anyway.
  const ExpParts parts = split_exp(at_most(splat(89.0F), at_least(splat(-104.0F), x)));
  // 2^n may be out of range when the result is not, so it is applied in two halves.
  const Integers both = hn::Add(parts.exponent, splat(kExponentBias));
  const Integers half = hn::ShiftRight<1>(both);
  return hn::Mul(hn::Mul(parts.fraction, from_bits(hn::ShiftLeft<kFractionBits>(half))),
                 from_bits(hn::ShiftLeft<kFractionBits>(hn::Sub(both, half))));
}

HWY_INLINE Floats log(Floats x) {
  using Limits = std::numeric_limits<float>;
  const auto subnormal = hn::Lt(x, splat(Limits::min()));
  const Floats normal = hn::IfThenElse(subnormal, hn::Mul(hn::Abs(x), splat(0x1p23F)), hn::Abs(x));
  // x = (1 + r) * 2^n, with 1 + r between the square roots of a half and of two.
  const Integers root = bits_of(splat(static_cast<float>(backend::kSqrtHalf)));
  const Integers exponent = hn::ShiftRight<kFractionBits>(hn::Sub(bits_of(normal), root));
  const Floats r = hn::Sub(
      from_bits(hn::Sub(bits_of(normal), hn::ShiftLeft<kFractionBits>(exponent))), splat(1.0F));
  const Floats n = hn::Sub(hn::ConvertTo(Tag<float>(), exponent),
                           hn::IfThenElseZero(subnormal, splat<float>(kFractionBits)));
  const Floats series =
      polynomial(r, -0.076221086F, 0.1290469F, -0.13242976F, 0.1418178F, -0.16609077F, 0.20001976F,
                 -0.25001583F, 0.33333325F, -0.49999988F);
  const Floats small = hn::MulAdd(n, splat(kLn2Low), hn::MulAdd(hn::Mul(r, r), series, r));
  Floats result = hn::MulAdd(n, splat(kLn2High), small);
  result = hn::IfThenElse(hn::Lt(x, splat(Limits::infinity())), result, x);
  result = hn::IfThenElse(hn::Eq(x, splat(0.0F)), splat(-Limits::infinity()), result);
  return hn::IfThenElse(hn::Lt(x, splat(0.0F)), splat(Limits::quiet_NaN()), result);
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats one = splat(1.0F);
  const Floats size = hn::Abs(x);
  const Floats near = hn::Mul(size, polynomial(hn::Mul(x, x), -0.0057170447F, 0.020650586F,
                                               -0.053743497F, 0.13331491F, -0.33333284F, 1.0F));
  const Floats e = decay(hn::Mul(size, splat(-2.0F)));
  const Floats far = hn::Div(hn::Sub(one, e), hn::Add(one, e));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(0.625F)), near, far), x);
}

// The chance that a standard normal variable exceeds x >= 0.
HWY_INLINE Floats normal_tail(Floats x) {
  const Floats t = hn::Div(splat(1.0F), hn::MulAdd(x, splat(0.3F), splat(1.0F)));
  const Floats ratio = polynomial(t, 0.036036227F, -0.15871333F, 0.20896412F, -0.056095485F,
                                  0.12984322F, 0.09952312F, 0.12081689F, 0.119625166F);
  return hn::Mul(hn::Mul(ratio, t), decay(hn::Mul(hn::Mul(x, splat(-0.5F)), x)));
}

HWY_INLINE Floats erf(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats near =
      hn::Mul(size, polynomial(hn::Mul(x, x), 7.889123e-05F, -0.0008020842F, 0.0051895357F,
                               -0.026854444F, 0.112836F, -0.37612626F, 1.1283791F));
  const Floats tail = normal_tail(hn::Mul(size, splat(static_cast<float>(M_SQRT2))));
  const Floats far = hn::NegMulAdd(splat(2.0F), tail, splat(1.0F));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(1.0F)), near, far), x);
}

HWY_INLINE Floats sigmoid(Floats x) {
  const Floats one = splat(1.0F);
  const Floats e = exp(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, splat(0.0F)), e, one), hn::Add(one, e));
}

// x * weight, but minus infinity times a weight of zero gives zero and not NaN.
HWY_INLINE Floats gate(Floats x, Floats weight) {
  return hn::Mul(at_least(splat(std::numeric_limits<float>::lowest()), x), weight);
}

HWY_INLINE Floats silu(Floats x) {
  return gate(x, sigmoid(x));
}

HWY_INLINE Floats gelu(Floats x) {
  const Floats size = at_most(splat(std::numeric_limits<float>::max()), hn::Abs(x));
  return hn::NegMulAdd(size, normal_tail(size), at_least(splat(0.0F), x));
}

HWY_INLINE Floats gelu_tanh(Floats x) {
  const Floats slope = polynomial(hn::Mul(x, x), static_cast<float>(backend::kGeluCubic),
                                  static_cast<float>(backend::kGeluLinear));
  return gate(x, sigmoid(hn::Mul(x, slope)));
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
