// Functions of each element, named and defined as in PyTorch. Arguments are broadcast together and
// promoted to one type.
#pragma once

#include <tenon/c/math.h>
#include <tenon/factories.hpp>
#include <tenon/tensor.hpp>

#include <limits>
#include <optional>

namespace tenon {
namespace detail {

inline const Tensor& update(tenon_function function, const Tensor& target, const Value& other) {
  const tenon_value values[] = {Value(target).get(), other.get()};
  check(tenon_apply_into(target.handle(), function, values, 2));
  return target;
}

// Of a floating type.
constexpr double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::float16: return 0x1.ffcp15;
    case DType::bfloat16: return 0x1.fep127;
    case DType::float32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

}  // namespace detail

inline Tensor neg(const Tensor& x) {
  return detail::map(TENON_FN_NEG, x);
}
inline Tensor abs(const Tensor& x) {
  return detail::map(TENON_FN_ABS, x);
}
inline Tensor sign(const Tensor& x) {
  return detail::map(TENON_FN_SIGN, x);
}
inline Tensor square(const Tensor& x) {
  return detail::map(TENON_FN_SQUARE, x);
}
inline Tensor reciprocal(const Tensor& x) {
  return detail::map(TENON_FN_RECIPROCAL, x);
}
inline Tensor sqrt(const Tensor& x) {
  return detail::map(TENON_FN_SQRT, x);
}
inline Tensor rsqrt(const Tensor& x) {
  return detail::map(TENON_FN_RSQRT, x);
}
inline Tensor exp(const Tensor& x) {
  return detail::map(TENON_FN_EXP, x);
}
inline Tensor exp2(const Tensor& x) {
  return detail::map(TENON_FN_EXP2, x);
}
inline Tensor expm1(const Tensor& x) {
  return detail::map(TENON_FN_EXPM1, x);
}
inline Tensor log(const Tensor& x) {
  return detail::map(TENON_FN_LOG, x);
}
inline Tensor log2(const Tensor& x) {
  return detail::map(TENON_FN_LOG2, x);
}
inline Tensor log10(const Tensor& x) {
  return detail::map(TENON_FN_LOG10, x);
}
inline Tensor log1p(const Tensor& x) {
  return detail::map(TENON_FN_LOG1P, x);
}
inline Tensor sin(const Tensor& x) {
  return detail::map(TENON_FN_SIN, x);
}
inline Tensor cos(const Tensor& x) {
  return detail::map(TENON_FN_COS, x);
}
inline Tensor tan(const Tensor& x) {
  return detail::map(TENON_FN_TAN, x);
}
inline Tensor asin(const Tensor& x) {
  return detail::map(TENON_FN_ASIN, x);
}
inline Tensor acos(const Tensor& x) {
  return detail::map(TENON_FN_ACOS, x);
}
inline Tensor atan(const Tensor& x) {
  return detail::map(TENON_FN_ATAN, x);
}
inline Tensor sinh(const Tensor& x) {
  return detail::map(TENON_FN_SINH, x);
}
inline Tensor cosh(const Tensor& x) {
  return detail::map(TENON_FN_COSH, x);
}
inline Tensor tanh(const Tensor& x) {
  return detail::map(TENON_FN_TANH, x);
}
inline Tensor asinh(const Tensor& x) {
  return detail::map(TENON_FN_ASINH, x);
}
inline Tensor acosh(const Tensor& x) {
  return detail::map(TENON_FN_ACOSH, x);
}
inline Tensor atanh(const Tensor& x) {
  return detail::map(TENON_FN_ATANH, x);
}
inline Tensor erf(const Tensor& x) {
  return detail::map(TENON_FN_ERF, x);
}
inline Tensor erfc(const Tensor& x) {
  return x.erfc();
}
inline Tensor erfinv(const Tensor& x) {
  return x.erfinv();
}
// The logarithm of the standard normal distribution function, accurate in both tails.
inline Tensor log_ndtr(const Tensor& x) {
  return x.log_ndtr();
}
inline Tensor logit(const Tensor& x) {
  return detail::map(TENON_FN_LOGIT, x);
}
inline Tensor lgamma(const Tensor& x) {
  return detail::map(TENON_FN_LGAMMA, x);
}
inline Tensor digamma(const Tensor& x) {
  return detail::map(TENON_FN_DIGAMMA, x);
}
inline Tensor floor(const Tensor& x) {
  return detail::map(TENON_FN_FLOOR, x);
}
inline Tensor ceil(const Tensor& x) {
  return detail::map(TENON_FN_CEIL, x);
}
inline Tensor round(const Tensor& x) {
  return detail::map(TENON_FN_ROUND, x);
}
inline Tensor trunc(const Tensor& x) {
  return detail::map(TENON_FN_TRUNC, x);
}
inline Tensor isnan(const Tensor& x) {
  return detail::map(TENON_FN_ISNAN, x);
}
inline Tensor isinf(const Tensor& x) {
  return detail::map(TENON_FN_ISINF, x);
}
inline Tensor isfinite(const Tensor& x) {
  return detail::map(TENON_FN_ISFINITE, x);
}
inline Tensor logical_not(const Tensor& x) {
  return detail::map(TENON_FN_LOGICAL_NOT, x);
}
inline Tensor bitwise_not(const Tensor& x) {
  return detail::map(TENON_FN_BITWISE_NOT, x);
}

inline Tensor relu(const Tensor& x) {
  return detail::map(TENON_FN_RELU, x);
}
inline Tensor sigmoid(const Tensor& x) {
  return detail::map(TENON_FN_SIGMOID, x);
}
inline Tensor silu(const Tensor& x) {
  return detail::map(TENON_FN_SILU, x);
}
inline Tensor gelu(const Tensor& x) {
  return detail::map(TENON_FN_GELU, x);
}
inline Tensor gelu_tanh(const Tensor& x) {
  return detail::map(TENON_FN_GELU_TANH, x);
}
inline Tensor softplus(const Tensor& x) {
  return detail::map(TENON_FN_SOFTPLUS, x);
}
inline Tensor log_sigmoid(const Tensor& x) {
  return detail::map(TENON_FN_LOG_SIGMOID, x);
}
inline Tensor mish(const Tensor& x) {
  return detail::map(TENON_FN_MISH, x);
}
inline Tensor hardsigmoid(const Tensor& x) {
  return detail::map(TENON_FN_HARDSIGMOID, x);
}
inline Tensor hardswish(const Tensor& x) {
  return detail::map(TENON_FN_HARDSWISH, x);
}
inline Tensor leaky_relu(const Tensor& x, Value negative_slope = 0.01) {
  return detail::map(TENON_FN_LEAKY_RELU, x, negative_slope);
}
inline Tensor elu(const Tensor& x, Value alpha = 1.0) {
  return detail::map(TENON_FN_ELU, x, alpha);
}

inline Tensor add(Value a, Value b) {
  return detail::map(TENON_FN_ADD, a, b);
}
inline Tensor sub(Value a, Value b) {
  return detail::map(TENON_FN_SUB, a, b);
}
inline Tensor mul(Value a, Value b) {
  return detail::map(TENON_FN_MUL, a, b);
}
inline Tensor div(Value a, Value b) {
  return detail::map(TENON_FN_DIV, a, b);
}
inline Tensor trunc_divide(Value a, Value b) {
  return detail::map(TENON_FN_TRUNC_DIVIDE, a, b);
}
inline Tensor floor_divide(Value a, Value b) {
  return detail::map(TENON_FN_FLOOR_DIVIDE, a, b);
}
inline Tensor fmod(Value a, Value b) {
  return detail::map(TENON_FN_FMOD, a, b);
}
inline Tensor remainder(Value a, Value b) {
  return detail::map(TENON_FN_REMAINDER, a, b);
}
inline Tensor pow(Value a, Value b) {
  return detail::map(TENON_FN_POW, a, b);
}
inline Tensor minimum(Value a, Value b) {
  return detail::map(TENON_FN_MINIMUM, a, b);
}
inline Tensor maximum(Value a, Value b) {
  return detail::map(TENON_FN_MAXIMUM, a, b);
}
inline Tensor atan2(Value a, Value b) {
  return detail::map(TENON_FN_ATAN2, a, b);
}
inline Tensor logaddexp(Value a, Value b) {
  return detail::map(TENON_FN_LOGADDEXP, a, b);
}
// a log(b), but 0 where a is 0.
inline Tensor xlogy(Value a, Value b) {
  return detail::map(TENON_FN_XLOGY, a, b);
}
inline Tensor eq(Value a, Value b) {
  return detail::map(TENON_FN_EQ, a, b);
}
inline Tensor ne(Value a, Value b) {
  return detail::map(TENON_FN_NE, a, b);
}
inline Tensor lt(Value a, Value b) {
  return detail::map(TENON_FN_LT, a, b);
}
inline Tensor le(Value a, Value b) {
  return detail::map(TENON_FN_LE, a, b);
}
inline Tensor gt(Value a, Value b) {
  return detail::map(TENON_FN_GT, a, b);
}
inline Tensor ge(Value a, Value b) {
  return detail::map(TENON_FN_GE, a, b);
}
inline Tensor logical_and(Value a, Value b) {
  return detail::map(TENON_FN_LOGICAL_AND, a, b);
}
inline Tensor logical_or(Value a, Value b) {
  return detail::map(TENON_FN_LOGICAL_OR, a, b);
}
inline Tensor logical_xor(Value a, Value b) {
  return detail::map(TENON_FN_LOGICAL_XOR, a, b);
}
inline Tensor bitwise_and(Value a, Value b) {
  return detail::map(TENON_FN_BITWISE_AND, a, b);
}
inline Tensor bitwise_or(Value a, Value b) {
  return detail::map(TENON_FN_BITWISE_OR, a, b);
}
inline Tensor bitwise_xor(Value a, Value b) {
  return detail::map(TENON_FN_BITWISE_XOR, a, b);
}
inline Tensor bitwise_left_shift(Value a, Value b) {
  return detail::map(TENON_FN_BITWISE_LEFT_SHIFT, a, b);
}
inline Tensor bitwise_right_shift(Value a, Value b) {
  return detail::map(TENON_FN_BITWISE_RIGHT_SHIFT, a, b);
}

inline Tensor where(const Tensor& condition, Value if_true, Value if_false) {
  return detail::map(TENON_FN_WHERE, condition, if_true, if_false);
}
// Keeps the type of `x`. The value is one number.
inline Tensor masked_fill(const Tensor& x, const Tensor& mask, Value value) {
  return where(mask, empty({}, TensorOptions::like(x)).fill(value), x);
}
inline Tensor clamp(const Tensor& x, Value low, Value high) {
  return detail::map(TENON_FN_CLAMP, x, low, high);
}
inline Tensor clamp_min(const Tensor& x, Value low) {
  return maximum(x, low);
}
inline Tensor clamp_max(const Tensor& x, Value high) {
  return minimum(x, high);
}
inline Tensor lerp(const Tensor& start, Value end, Value weight) {
  return detail::map(TENON_FN_LERP, start, end, weight);
}
// By default the infinities become the type's finite limits.
inline Tensor nan_to_num(const Tensor& x, double nan = 0, std::optional<double> posinf = {},
                         std::optional<double> neginf = {}) {
  if (!is_floating_point(x.dtype())) return x.clone();
  const double largest = detail::largest_finite(x.dtype());
  const Tensor limited = where(gt(x, largest), posinf.value_or(largest), x);
  return where(isnan(x), nan, where(lt(x, -largest), neginf.value_or(-largest), limited));
}

inline Tensor operator-(const Tensor& x) {
  return neg(x);
}
inline Tensor operator!(const Tensor& x) {
  return logical_not(x);
}
inline Tensor operator~(const Tensor& x) {
  return bitwise_not(x);
}
inline Tensor operator+(Value a, Value b) {
  return add(a, b);
}
inline Tensor operator-(Value a, Value b) {
  return sub(a, b);
}
inline Tensor operator*(Value a, Value b) {
  return mul(a, b);
}
inline Tensor operator/(Value a, Value b) {
  return div(a, b);
}
inline Tensor operator%(Value a, Value b) {
  return remainder(a, b);
}
inline Tensor operator&(Value a, Value b) {
  return bitwise_and(a, b);
}
inline Tensor operator|(Value a, Value b) {
  return bitwise_or(a, b);
}
inline Tensor operator^(Value a, Value b) {
  return bitwise_xor(a, b);
}
inline Tensor operator==(Value a, Value b) {
  return eq(a, b);
}
inline Tensor operator!=(Value a, Value b) {
  return ne(a, b);
}
inline Tensor operator<(Value a, Value b) {
  return lt(a, b);
}
inline Tensor operator<=(Value a, Value b) {
  return le(a, b);
}
inline Tensor operator>(Value a, Value b) {
  return gt(a, b);
}
inline Tensor operator>=(Value a, Value b) {
  return ge(a, b);
}

// In place: every view of the storage sees the change.
inline const Tensor& operator+=(const Tensor& target, Value other) {
  return detail::update(TENON_FN_ADD, target, other);
}
inline const Tensor& operator-=(const Tensor& target, Value other) {
  return detail::update(TENON_FN_SUB, target, other);
}
inline const Tensor& operator*=(const Tensor& target, Value other) {
  return detail::update(TENON_FN_MUL, target, other);
}
inline const Tensor& operator/=(const Tensor& target, Value other) {
  return detail::update(TENON_FN_DIV, target, other);
}
inline const Tensor& operator%=(const Tensor& target, Value other) {
  return detail::update(TENON_FN_REMAINDER, target, other);
}
inline const Tensor& operator&=(const Tensor& target, Value other) {
  return detail::update(TENON_FN_BITWISE_AND, target, other);
}
inline const Tensor& operator|=(const Tensor& target, Value other) {
  return detail::update(TENON_FN_BITWISE_OR, target, other);
}
inline const Tensor& operator^=(const Tensor& target, Value other) {
  return detail::update(TENON_FN_BITWISE_XOR, target, other);
}

}  // namespace tenon
