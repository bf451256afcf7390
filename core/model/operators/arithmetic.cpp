// Elementwise arithmetic, logic and conversions.
#include "core/model/operators/support.hpp"

namespace tenon::core::onnx {
namespace {

Tensor fold(tenon_function function, const Call& call) {
  Tensor result = call[0];
  for (std::size_t input = 1; input < call.input_count(); ++input) {
    result = apply(function, {result, call[input]});
  }
  return result;
}

Implementation variadic(tenon_function function) {
  return [function](const Call& call) -> Results { return fold(function, call); };
}

Results run_mean(const Call& call) {
  return fold(TENON_FN_ADD, call) / call.input_count();
}

Results run_div(const Call& call) {
  const Tensor a = call[0];
  return apply(is_floating(a.dtype) ? TENON_FN_DIV : TENON_FN_TRUNC_DIVIDE, {a, call[1]});
}

Results run_mod(const Call& call) {
  const bool follows_dividend = call.attributes().flag("fmod");
  return apply(follows_dividend ? TENON_FN_FMOD : TENON_FN_REMAINDER, {call[0], call[1]});
}

// The exponent may have any type; the result has that of the base.
Results run_pow(const Call& call) {
  const Tensor base = call[0];
  const Tensor& given = call.shape_only(1);
  if (is_floating(base.dtype) && call.is_known(1) && given.rank() == 0) {
    return apply(TENON_FN_POW, {base, call.number(1).real()});
  }
  if (base.dtype == given.dtype) return apply(TENON_FN_POW, {base, call[1]});
  const bool is_whole = is_integer(base.dtype) && is_integer(given.dtype);
  const DType wide = is_whole ? TENON_INT64 : TENON_FLOAT64;
  return to(apply(TENON_FN_POW, {to(base, wide), to(call[1], wide)}), base.dtype);
}

Results run_erf(const Call& call) {
  const Tensor x = call[0];
  return to(apply(TENON_FN_ERF, {x}), x.dtype);
}

Results run_bit_shift(const Call& call) {
  const bool is_left = call.attributes().text("direction", "") == "LEFT";
  return apply(is_left ? TENON_FN_BITWISE_LEFT_SHIFT : TENON_FN_BITWISE_RIGHT_SHIFT,
               {call[0], call[1]});
}

Results run_is_inf(const Call& call) {
  const bool finds_positive = call.attributes().flag("detect_positive", true);
  const bool finds_negative = call.attributes().flag("detect_negative", true);
  const Tensor x = call[0];
  if (finds_positive && finds_negative) return apply(TENON_FN_ISINF, {x});
  if (!finds_positive && !finds_negative) return full(x.shape, false, TENON_BOOL, call.device());
  return apply(TENON_FN_EQ, {x, finds_positive ? kInfinity : -kInfinity});
}

DType target_type(const Call& call) {
  return ElementType{call.attributes().integer("to")}.supported();
}

Results run_cast(const Call& call) {
  return to(call[0], target_type(call));
}

Results run_cast_like(const Call& call) {
  return to(call[0], call.shape_only(1).dtype);
}

Results run_bit_cast(const Call& call) {
  // The optimiser relies on a storage having one type, so this cannot be part of a plan.
  call.wait_for_data();
  Tensor bits = clone(call[0]);
  const DType dtype = target_type(call);
  if (dtype_size(dtype) != dtype_size(bits.dtype)) {
    refuse("cannot see ", bits, " as ", dtype_name(dtype), ", which has another width");
  }
  bits.dtype = dtype;
  return bits;
}

}  // namespace

Operators arithmetic_operators() {
  return {
      {"Abs", 1, elementwise(TENON_FN_ABS)},
      {"Acos", 7, elementwise(TENON_FN_ACOS)},
      {"Acosh", 9, elementwise(TENON_FN_ACOSH)},
      {"Add", 7, elementwise(TENON_FN_ADD)},
      {"And", 7, elementwise(TENON_FN_LOGICAL_AND)},
      {"Asin", 7, elementwise(TENON_FN_ASIN)},
      {"Asinh", 9, elementwise(TENON_FN_ASINH)},
      {"Atan", 7, elementwise(TENON_FN_ATAN)},
      {"Atanh", 9, elementwise(TENON_FN_ATANH)},
      {.name = "BitCast", .since = 26, .run = run_bit_cast, .limits = {type_in("to")}},
      {.name = "BitShift",
       .since = 11,
       .run = run_bit_shift,
       .limits = {one_of("direction", {"RIGHT", "LEFT"})}},
      {"BitwiseAnd", 18, elementwise(TENON_FN_BITWISE_AND)},
      {"BitwiseNot", 18, elementwise(TENON_FN_BITWISE_NOT)},
      {"BitwiseOr", 18, elementwise(TENON_FN_BITWISE_OR)},
      {"BitwiseXor", 18, elementwise(TENON_FN_BITWISE_XOR)},
      {.name = "Cast", .since = 6, .run = run_cast, .limits = {type_in("to")}},
      {.name = "CastLike", .since = 15, .run = run_cast_like, .shape_only = {1}},
      {"Ceil", 1, elementwise(TENON_FN_CEIL)},
      {"Cos", 7, elementwise(TENON_FN_COS)},
      {"Cosh", 9, elementwise(TENON_FN_COSH)},
      {"Div", 7, run_div},
      {"Equal", 7, elementwise(TENON_FN_EQ)},
      {"Erf", 9, run_erf},
      {"Exp", 1, elementwise(TENON_FN_EXP)},
      {"Floor", 1, elementwise(TENON_FN_FLOOR)},
      {"Greater", 7, elementwise(TENON_FN_GT)},
      {"GreaterOrEqual", 12, elementwise(TENON_FN_GE)},
      {"IsInf", 10, run_is_inf},
      {"IsNaN", 9, elementwise(TENON_FN_ISNAN)},
      {"Less", 7, elementwise(TENON_FN_LT)},
      {"LessOrEqual", 12, elementwise(TENON_FN_LE)},
      {"Log", 1, elementwise(TENON_FN_LOG)},
      {"Max", 1, variadic(TENON_FN_MAXIMUM)},
      {"Mean", 1, run_mean},
      {"Min", 1, variadic(TENON_FN_MINIMUM)},
      {"Mod", 10, run_mod},
      {"Mul", 7, elementwise(TENON_FN_MUL)},
      {"Neg", 1, elementwise(TENON_FN_NEG)},
      {"Not", 1, elementwise(TENON_FN_LOGICAL_NOT)},
      {"Or", 7, elementwise(TENON_FN_LOGICAL_OR)},
      {"Pow", 7, run_pow},
      {"Reciprocal", 1, elementwise(TENON_FN_RECIPROCAL)},
      {"Round", 11, elementwise(TENON_FN_ROUND)},
      {"Sign", 9, elementwise(TENON_FN_SIGN)},
      {"Sin", 7, elementwise(TENON_FN_SIN)},
      {"Sinh", 9, elementwise(TENON_FN_SINH)},
      {"Sqrt", 1, elementwise(TENON_FN_SQRT)},
      {"Sub", 7, elementwise(TENON_FN_SUB)},
      {"Sum", 1, variadic(TENON_FN_ADD)},
      {"Tan", 7, elementwise(TENON_FN_TAN)},
      {"Tanh", 1, elementwise(TENON_FN_TANH)},
      {"Where", 9, elementwise(TENON_FN_WHERE)},
      {"Xor", 7, elementwise(TENON_FN_LOGICAL_XOR)},
  };
}

}  // namespace tenon::core::onnx
