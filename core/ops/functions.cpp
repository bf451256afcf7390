#include "core/ops/functions.hpp"

#include <algorithm>
#include <numbers>

#include "core/support/error.hpp"

namespace tenon::core {
namespace {

using Terms = std::span<const Expression>;
using enum TypeRule;

template <tenon_opcode opcode>
Expression unary(Terms x) {
  return compute(opcode, x[0]);
}

template <tenon_opcode opcode>
Expression binary(Terms x) {
  return compute(opcode, x[0], x[1]);
}

template <tenon_opcode opcode>
Expression rounding(Terms x) {
  return is_floating(x[0].type()) ? compute(opcode, x[0]) : x[0];
}

Expression magnitude(Expression x) {
  return compute(TENON_OP_ABS, is_floating(x.type()) ? x : cast(x, TENON_FLOAT32));
}

// Multiplies by 1 / 6, since dividing would double the cost. It still gives exactly 1 for x >= 3.
Expression hardsigmoid(Terms x) {
  return min(max(x[0] + 3, 0), 6) * (1.0 / 6);
}

Expression mish(Terms x) {
  return x[0] * compute(TENON_OP_TANH, compute(TENON_OP_SOFTPLUS, x[0]));
}

Expression elu(Terms x) {
  return choose(x[0] > 0, x[0], x[1] * compute(TENON_OP_EXPM1, x[0]));
}

Expression trunc_divide(Terms x) {
  const Expression quotient = x[0] / x[1];
  return rounding<TENON_OP_TRUNC>({&quotient, 1});
}

// Whether rounding the quotient down and rounding it towards zero differ.
Expression signs_differ(Expression rest, Expression divisor) {
  return not_equal(rest, 0) & not_equal(rest < 0, divisor < 0);
}

Expression remainder(Terms x) {
  const Expression rest = compute(TENON_OP_FMOD, x[0], x[1]);
  return choose(signs_differ(rest, x[1]), rest + x[1], rest);
}

Expression floor_divide(Terms x) {
  const Expression rest = compute(TENON_OP_FMOD, x[0], x[1]);
  const Expression truncated = (x[0] - rest) / x[1];
  const Expression floored = choose(signs_differ(rest, x[1]), truncated - 1, truncated);
  if (!is_floating(floored.type())) return floored;
  return choose(equal(x[1], 0), x[0] / x[1], compute(TENON_OP_ROUND, floored));
}

// Small constant powers are exact and far cheaper as products.
Expression power(Terms x) {
  const tenon_instruction exponent = x[1].instruction();
  if (exponent.opcode == TENON_OP_CONSTANT && is_floating(exponent.type)) {
    if (exponent.constant.real == 2) return x[0] * x[0];
    if (exponent.constant.real == 3) return x[0] * x[0] * x[0];
    if (exponent.constant.real == 0.5) return compute(TENON_OP_SQRT, x[0]);
    if (exponent.constant.real == -0.5) return compute(TENON_OP_RSQRT, x[0]);
  }
  return compute(TENON_OP_POW, x[0], x[1]);
}

// Has no max or abs, whose kinks would spoil the second derivative where the two are equal.
Expression logaddexp(Terms x) {
  const Expression is_rising = x[0] < x[1];
  const Expression high = choose(is_rising, x[1], x[0]);
  const Expression low = choose(is_rising, x[0], x[1]);
  // Equal infinities have no difference to take.
  const Expression has_no_gap = equal(low, high) & equal(magnitude(high), kInfinity);
  return high + compute(TENON_OP_SOFTPLUS, choose(has_no_gap, high.constant(0), low - high));
}

// Where x is 0, a y whose logarithm is not finite is replaced, which also keeps gradients finite.
Expression xlogy(Terms x) {
  const Expression is_masked = equal(x[0], 0) & ((x[1] <= 0) | equal(x[1], kInfinity));
  return x[0] * compute(TENON_OP_LOG, choose(is_masked, x[1].constant(1), x[1]));
}

Expression lerp(Terms x) {
  const Expression distance = x[1] - x[0];
  return choose(x[2] < 0.5, x[0] + x[2] * distance, x[1] - (1 - x[2]) * distance);
}

constexpr Function kFunctions[] = {
    {TENON_FN_NEG, "neg", numeric, unary<TENON_OP_NEG>},
    {TENON_FN_ABS, "abs", arithmetic, unary<TENON_OP_ABS>},
    {TENON_FN_SIGN, "sign", arithmetic, unary<TENON_OP_SIGN>},
    {TENON_FN_SQUARE, "square", arithmetic, [](Terms x) { return x[0] * x[0]; }},
    {TENON_FN_RECIPROCAL, "reciprocal", floating, [](Terms x) { return 1 / x[0]; }},
    {TENON_FN_SQRT, "sqrt", floating, unary<TENON_OP_SQRT>},
    {TENON_FN_RSQRT, "rsqrt", floating, unary<TENON_OP_RSQRT>},
    {TENON_FN_EXP, "exp", floating, unary<TENON_OP_EXP>},
    {TENON_FN_EXP2, "exp2", floating,
     [](Terms x) { return compute(TENON_OP_POW, x[0].constant(2), x[0]); }},
    {TENON_FN_EXPM1, "expm1", floating, unary<TENON_OP_EXPM1>},
    {TENON_FN_LOG, "log", floating, unary<TENON_OP_LOG>},
    {TENON_FN_LOG2, "log2", floating,
     [](Terms x) { return compute(TENON_OP_LOG, x[0]) / std::numbers::ln2; }},
    {TENON_FN_LOG10, "log10", floating,
     [](Terms x) { return compute(TENON_OP_LOG, x[0]) / std::numbers::ln10; }},
    {TENON_FN_LOG1P, "log1p", floating, unary<TENON_OP_LOG1P>},
    {TENON_FN_SIN, "sin", floating, unary<TENON_OP_SIN>},
    {TENON_FN_COS, "cos", floating, unary<TENON_OP_COS>},
    {TENON_FN_TAN, "tan", floating, unary<TENON_OP_TAN>},
    {TENON_FN_ASIN, "asin", floating, unary<TENON_OP_ASIN>},
    {TENON_FN_ACOS, "acos", floating, unary<TENON_OP_ACOS>},
    {TENON_FN_ATAN, "atan", floating, unary<TENON_OP_ATAN>},
    {TENON_FN_SINH, "sinh", floating, unary<TENON_OP_SINH>},
    {TENON_FN_COSH, "cosh", floating, unary<TENON_OP_COSH>},
    {TENON_FN_TANH, "tanh", floating, unary<TENON_OP_TANH>},
    {TENON_FN_ASINH, "asinh", floating, unary<TENON_OP_ASINH>},
    {TENON_FN_ACOSH, "acosh", floating, unary<TENON_OP_ACOSH>},
    {TENON_FN_ATANH, "atanh", floating, unary<TENON_OP_ATANH>},
    {TENON_FN_ERF, "erf", floating, unary<TENON_OP_ERF>},
    {TENON_FN_LGAMMA, "lgamma", floating, unary<TENON_OP_LGAMMA>},
    {TENON_FN_DIGAMMA, "digamma", floating, unary<TENON_OP_DIGAMMA>},
    {TENON_FN_FLOOR, "floor", arithmetic, rounding<TENON_OP_FLOOR>},
    {TENON_FN_CEIL, "ceil", arithmetic, rounding<TENON_OP_CEIL>},
    {TENON_FN_ROUND, "round", arithmetic, rounding<TENON_OP_ROUND>},
    {TENON_FN_TRUNC, "trunc", arithmetic, rounding<TENON_OP_TRUNC>},
    {TENON_FN_ISNAN, "isnan", comparison, [](Terms x) { return not_equal(x[0], x[0]); }},
    {TENON_FN_ISINF, "isinf", comparison,
     [](Terms x) { return equal(magnitude(x[0]), kInfinity); }},
    {TENON_FN_ISFINITE, "isfinite", comparison,
     [](Terms x) { return magnitude(x[0]) < kInfinity; }},
    {TENON_FN_LOGICAL_NOT, "logical_not", logical, unary<TENON_OP_NOT>},
    {TENON_FN_BITWISE_NOT, "bitwise_not", bitwise, unary<TENON_OP_NOT>},
    {TENON_FN_RELU, "relu", arithmetic, unary<TENON_OP_RELU>},
    {TENON_FN_SIGMOID, "sigmoid", floating, unary<TENON_OP_SIGMOID>},
    {TENON_FN_SILU, "silu", floating, unary<TENON_OP_SILU>},
    {TENON_FN_GELU, "gelu", floating, unary<TENON_OP_GELU>},
    {TENON_FN_GELU_TANH, "gelu", floating, unary<TENON_OP_GELU_TANH>},
    {TENON_FN_SOFTPLUS, "softplus", floating, unary<TENON_OP_SOFTPLUS>},
    {TENON_FN_LOG_SIGMOID, "log_sigmoid", floating,
     [](Terms x) { return -compute(TENON_OP_SOFTPLUS, -x[0]); }},
    {TENON_FN_MISH, "mish", floating, mish},
    {TENON_FN_HARDSIGMOID, "hardsigmoid", floating, hardsigmoid},
    {TENON_FN_HARDSWISH, "hardswish", floating, [](Terms x) { return x[0] * hardsigmoid(x); }},
    {TENON_FN_LOGIT, "logit", floating,
     [](Terms x) { return compute(TENON_OP_LOG, x[0] / (1 - x[0])); }},

    {TENON_FN_ADD, "add", arithmetic, binary<TENON_OP_ADD>},
    {TENON_FN_SUB, "sub", numeric, binary<TENON_OP_SUB>},
    {TENON_FN_MUL, "mul", arithmetic, binary<TENON_OP_MUL>},
    {TENON_FN_DIV, "div", floating, binary<TENON_OP_DIV>},
    {TENON_FN_TRUNC_DIVIDE, "trunc_divide", numeric, trunc_divide},
    {TENON_FN_FLOOR_DIVIDE, "floor_divide", numeric, floor_divide},
    {TENON_FN_FMOD, "fmod", numeric, binary<TENON_OP_FMOD>},
    {TENON_FN_REMAINDER, "remainder", numeric, remainder},
    {TENON_FN_POW, "pow", arithmetic, power},
    {TENON_FN_MINIMUM, "minimum", choice, binary<TENON_OP_MIN>},
    {TENON_FN_MAXIMUM, "maximum", choice, binary<TENON_OP_MAX>},
    {TENON_FN_ATAN2, "atan2", floating, binary<TENON_OP_ATAN2>},
    {TENON_FN_LOGADDEXP, "logaddexp", floating, logaddexp},
    {TENON_FN_EQ, "eq", comparison, binary<TENON_OP_EQUAL>},
    {TENON_FN_NE, "ne", comparison, binary<TENON_OP_NOT_EQUAL>},
    {TENON_FN_LT, "lt", comparison, binary<TENON_OP_LESS>},
    {TENON_FN_LE, "le", comparison, binary<TENON_OP_LESS_EQUAL>},
    {TENON_FN_GT, "gt", comparison, [](Terms x) { return x[0] > x[1]; }},
    {TENON_FN_GE, "ge", comparison, [](Terms x) { return x[0] >= x[1]; }},
    {TENON_FN_LOGICAL_AND, "logical_and", logical, binary<TENON_OP_AND>},
    {TENON_FN_LOGICAL_OR, "logical_or", logical, binary<TENON_OP_OR>},
    {TENON_FN_LOGICAL_XOR, "logical_xor", logical, binary<TENON_OP_XOR>},
    {TENON_FN_BITWISE_AND, "bitwise_and", bitwise, binary<TENON_OP_AND>},
    {TENON_FN_BITWISE_OR, "bitwise_or", bitwise, binary<TENON_OP_OR>},
    {TENON_FN_BITWISE_XOR, "bitwise_xor", bitwise, binary<TENON_OP_XOR>},
    {TENON_FN_BITWISE_LEFT_SHIFT, "bitwise_left_shift", shift, binary<TENON_OP_SHIFT_LEFT>},
    {TENON_FN_BITWISE_RIGHT_SHIFT, "bitwise_right_shift", shift, binary<TENON_OP_SHIFT_RIGHT>},
    {TENON_FN_LEAKY_RELU, "leaky_relu", floating,
     [](Terms x) { return choose(x[0] > 0, x[0], x[0] * x[1]); }},
    {TENON_FN_ELU, "elu", floating, elu},
    {TENON_FN_XLOGY, "xlogy", floating, xlogy},

    {TENON_FN_WHERE, "where", condition, [](Terms x) { return choose(x[0], x[1], x[2]); }},
    {TENON_FN_CLAMP, "clamp", choice, [](Terms x) { return min(max(x[0], x[1]), x[2]); }},
    {TENON_FN_LERP, "lerp", floating, lerp},
};

constexpr bool has_lower_id(const Function& function, tenon_function id) {
  return function.id < id;
}

}  // namespace

const Function& find_function(tenon_function id) {
  const auto* found =
      std::lower_bound(std::begin(kFunctions), std::end(kFunctions), id, has_lower_id);
  if (found == std::end(kFunctions) || found->id != id) reject("apply", id, " is not a function");
  return *found;
}

}  // namespace tenon::core
