/* Elements of every type, to and from the values that the kernels compute with. */
#include <math.h>

#include "plain.h"

enum { kHalfFractionBits = 10, kBrainFractionBits = 7, kMagnitudeBits = 15, kSignBit = 0x8000 };

/* The two 16-bit floats differ only in where the exponent ends and the fraction begins. */
static int bias_of(int fraction_bits) {
  return (1 << (kMagnitudeBits - fraction_bits - 1)) - 1;
}

static int infinity_of(int fraction_bits) {
  return kSignBit - (1 << fraction_bits);
}

static double decode(uint16_t bits, int fraction_bits) {
  const int magnitude = bits & ~kSignBit;
  const int field = magnitude >> fraction_bits;
  const int binade = field > 0 ? field - 1 : 0;
  const int significand = magnitude - (binade << fraction_bits);
  double value = ldexp(significand, binade + 1 - bias_of(fraction_bits) - fraction_bits);
  if (magnitude == infinity_of(fraction_bits)) value = INFINITY;
  if (magnitude > infinity_of(fraction_bits)) value = NAN;
  return bits & kSignBit ? -value : value;
}

static uint16_t encode(double value, int fraction_bits) {
  if (isnan(value)) return kSignBit - 1;
  const int bias = bias_of(fraction_bits);
  const int exponent = (int)fmin(fmax(logb(value), 1 - bias), bias + 1);
  const double significand = rint(ldexp(fabs(value), fraction_bits - exponent));
  const double magnitude = ((exponent + bias - 1) << fraction_bits) + significand;
  return (uint16_t)fmin(magnitude, infinity_of(fraction_bits)) | (signbit(value) ? kSignBit : 0);
}

int plain_is_float(tenon_dtype dtype) {
  return dtype >= TENON_FLOAT16 && dtype <= TENON_FLOAT64;
}

plain_value plain_load(tenon_dtype dtype, const void* address) {
  plain_value value;
  switch (dtype) {
    case TENON_BOOL: value.integer = *(const uint8_t*)address != 0; break;
    case TENON_INT8: value.integer = (int64_t)(*(const int8_t*)address); break;
    case TENON_INT16: value.integer = *(const int16_t*)address; break;
    case TENON_INT32: value.integer = *(const int32_t*)address; break;
    case TENON_UINT8: value.integer = *(const uint8_t*)address; break;
    case TENON_UINT16: value.integer = *(const uint16_t*)address; break;
    case TENON_UINT32: value.integer = *(const uint32_t*)address; break;
    case TENON_FLOAT16: value.real = decode(*(const uint16_t*)address, kHalfFractionBits); break;
    case TENON_BFLOAT16: value.real = decode(*(const uint16_t*)address, kBrainFractionBits); break;
    case TENON_FLOAT32: value.real = *(const float*)address; break;
    default: value = *(const plain_value*)address;
  }
  return value;
}

void plain_store(tenon_dtype dtype, void* address, plain_value value) {
  switch (dtype) {
    case TENON_BOOL: *(uint8_t*)address = value.bits & 1; break;
    case TENON_INT8:
    case TENON_UINT8: *(uint8_t*)address = (uint8_t)value.bits; break;
    case TENON_INT16:
    case TENON_UINT16: *(uint16_t*)address = (uint16_t)value.bits; break;
    case TENON_INT32:
    case TENON_UINT32: *(uint32_t*)address = (uint32_t)value.bits; break;
    case TENON_FLOAT16: *(uint16_t*)address = encode(value.real, kHalfFractionBits); break;
    case TENON_BFLOAT16: *(uint16_t*)address = encode(value.real, kBrainFractionBits); break;
    case TENON_FLOAT32: *(float*)address = (float)value.real; break;
    default: *(plain_value*)address = value;
  }
}

plain_value plain_narrow(tenon_dtype dtype, plain_value value) {
  union {
    uint8_t bits8;
    uint16_t bits16;
    uint32_t bits32;
    float single;
    plain_value wide;
  } element;
  plain_store(dtype, &element, value);
  return plain_load(dtype, &element);
}

static plain_value saturate(double real, tenon_dtype to) {
  plain_value value = {0};
  if (to == TENON_UINT64) {
    if (real > 0) value.bits = real >= (double)UINT64_MAX ? UINT64_MAX : (uint64_t)real;
  } else if (real >= (double)INT64_MAX) {
    value.integer = INT64_MAX;
  } else if (!isnan(real)) {
    value.integer = (int64_t)fmax(real, (double)INT64_MIN);
  }
  return value;
}

plain_value plain_cast(tenon_dtype from, tenon_dtype to, plain_value value) {
  if (to == TENON_BOOL) {
    value.integer = plain_is_float(from) ? value.real != 0 : value.bits != 0;
  } else if (plain_is_float(from)) {
    if (!plain_is_float(to)) return saturate(value.real, to);
  } else if (to == TENON_FLOAT32) {
    value.real = from == TENON_UINT64 ? (float)value.bits : (float)value.integer;
  } else if (to == TENON_FLOAT64) {
    value.real = from == TENON_UINT64 ? (double)value.bits : (double)value.integer;
  }
  return value;
}
