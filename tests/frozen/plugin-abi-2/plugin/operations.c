/* What each opcode from TENON_OP_EQUAL on does to one value. Floats are computed in double. */
#include <math.h>

#include "plain.h"

enum { kWordBits = 64 };

static double sigmoid(double x) {
  return 1 / (1 + exp(-x));
}

/* x * weight, where a weight of zero also silences minus infinity. */
static double gate(double x, double weight) {
  return weight == 0 ? 0 : x * weight;
}

static double gelu_tanh(double x) {
  const double cubic = 0.044715;
  const double pi = acos(-1);
  return gate(x, sigmoid(2 * sqrt(2 / pi) * (x + cubic * x * x * x)));
}

static double apply_to_floats(tenon_opcode opcode, double a, double b) {
  switch (opcode) {
    case TENON_OP_NEG: return -a;
    case TENON_OP_ABS: return fabs(a);
    case TENON_OP_SIGN: return a == 0 || isnan(a) ? a : copysign(1, a);
    case TENON_OP_RELU: return a < 0 ? 0 : a;
    case TENON_OP_ADD: return a + b;
    case TENON_OP_SUB: return a - b;
    case TENON_OP_MUL: return a * b;
    case TENON_OP_DIV: return a / b;
    case TENON_OP_FMOD: return fmod(a, b);
    case TENON_OP_POW: return pow(a, b);
    case TENON_OP_MIN: return a < b || isnan(a) ? a : b;
    case TENON_OP_MAX: return a > b || isnan(a) ? a : b;
    case TENON_OP_FLOOR: return floor(a);
    case TENON_OP_CEIL: return ceil(a);
    case TENON_OP_ROUND: return rint(a);
    case TENON_OP_TRUNC: return trunc(a);
    case TENON_OP_SQRT: return sqrt(a);
    case TENON_OP_RSQRT: return 1 / sqrt(a);
    case TENON_OP_EXP: return exp(a);
    case TENON_OP_EXPM1: return expm1(a);
    case TENON_OP_LOG: return log(a);
    case TENON_OP_LOG1P: return log1p(a);
    case TENON_OP_SIN: return sin(a);
    case TENON_OP_COS: return cos(a);
    case TENON_OP_TAN: return tan(a);
    case TENON_OP_ASIN: return asin(a);
    case TENON_OP_ACOS: return acos(a);
    case TENON_OP_ATAN: return atan(a);
    case TENON_OP_SINH: return sinh(a);
    case TENON_OP_COSH: return cosh(a);
    case TENON_OP_TANH: return tanh(a);
    case TENON_OP_ASINH: return asinh(a);
    case TENON_OP_ACOSH: return acosh(a);
    case TENON_OP_ATANH: return atanh(a);
    case TENON_OP_ERF: return erf(a);
    case TENON_OP_LGAMMA: return lgamma(a);
    case TENON_OP_SIGMOID: return sigmoid(a);
    case TENON_OP_SOFTPLUS: return fmax(a, 0) + log1p(exp(-fabs(a)));
    case TENON_OP_SILU: return gate(a, sigmoid(a));
    case TENON_OP_GELU: return gate(a, erfc(-a / sqrt(2)) / 2);
    case TENON_OP_GELU_TANH: return gelu_tanh(a);
    default: return atan2(a, b);
  }
}

static int is_less(tenon_dtype type, plain_value a, plain_value b) {
  if (plain_is_float(type)) return a.real < b.real;
  return type == TENON_UINT64 ? a.bits < b.bits : a.integer < b.integer;
}

static int compare(tenon_opcode opcode, tenon_dtype type, plain_value a, plain_value b) {
  const int equal = plain_is_float(type) ? a.real == b.real : a.bits == b.bits;
  switch (opcode) {
    case TENON_OP_EQUAL: return equal;
    case TENON_OP_NOT_EQUAL: return !equal;
    case TENON_OP_LESS: return is_less(type, a, b);
    default: return equal || is_less(type, a, b);
  }
}

static uint64_t power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

/* Works on signs and unsigned magnitudes, so that nothing overflows or traps. */
static uint64_t apply_to_integers(tenon_opcode opcode, tenon_dtype type, plain_value a,
                                  plain_value b) {
  const plain_value zero = {0};
  const uint64_t a_sign = is_less(type, a, zero) ? UINT64_MAX : 1;
  const uint64_t b_sign = is_less(type, b, zero) ? UINT64_MAX : 1;
  const uint64_t a_size = a.bits * a_sign;
  const uint64_t b_size = b.bits * b_sign;
  const uint64_t a_fill = a_sign == 1 ? 0 : UINT64_MAX;
  switch (opcode) {
    case TENON_OP_NEG: return -a.bits;
    case TENON_OP_ABS: return a_size;
    case TENON_OP_SIGN: return a_size == 0 ? 0 : a_sign;
    case TENON_OP_RELU: return a.bits & ~a_fill;
    case TENON_OP_ADD: return a.bits + b.bits;
    case TENON_OP_SUB: return a.bits - b.bits;
    case TENON_OP_MUL: return a.bits * b.bits;
    case TENON_OP_DIV: return b_size == 0 ? 0 : a_size / b_size * a_sign * b_sign;
    case TENON_OP_FMOD: return b_size == 0 ? 0 : a_size % b_size * a_sign;
    case TENON_OP_POW: return b_sign != 1 && a_size != 1 ? 0 : power(a.bits, b_size);
    case TENON_OP_MIN: return is_less(type, a, b) ? a.bits : b.bits;
    case TENON_OP_MAX: return is_less(type, a, b) ? b.bits : a.bits;
    case TENON_OP_NOT: return ~a.bits;
    case TENON_OP_AND: return a.bits & b.bits;
    case TENON_OP_OR: return a.bits | b.bits;
    case TENON_OP_XOR: return a.bits ^ b.bits;
    case TENON_OP_SHIFT_LEFT: return b.bits < kWordBits ? a.bits << b.bits : 0;
    default: return b.bits < kWordBits ? ((a.bits ^ a_fill) >> b.bits) ^ a_fill : a_fill;
  }
}

/* <math.h> has no digamma, and a backend is free to decline it. */
int plain_knows(tenon_opcode opcode) {
  return opcode <= TENON_OP_SELECT || (opcode >= TENON_OP_EQUAL && opcode <= TENON_OP_LESS_EQUAL) ||
         (opcode >= TENON_OP_NEG && opcode <= TENON_OP_MAX) ||
         (opcode >= TENON_OP_NOT && opcode <= TENON_OP_SHIFT_RIGHT) ||
         (opcode >= TENON_OP_FLOOR && opcode <= TENON_OP_ATAN2 && opcode != TENON_OP_DIGAMMA);
}

plain_value plain_apply(tenon_opcode opcode, tenon_dtype type, plain_value a, plain_value b) {
  plain_value result;
  if (opcode <= TENON_OP_LESS_EQUAL) {
    result.integer = compare(opcode, type, a, b);
  } else if (plain_is_float(type)) {
    result.real = apply_to_floats(opcode, a.real, b.real);
  } else {
    result.bits = apply_to_integers(opcode, type, a, b);
  }
  return result;
}
