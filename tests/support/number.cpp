#include "tests/support/number.hpp"

#include <algorithm>
#include <cmath>

namespace tenon::test {
namespace {

struct FloatFormat {
  int fraction_bits;
  int max_exponent;
};

FloatFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::float16: return {10, 15};
    case DType::bfloat16: return {7, 127};
    case DType::float32: return {23, 127};
    default: return {52, 1023};
  }
}

int bit_count(DType dtype) {
  return static_cast<int>(element_size(dtype)) * 8;
}

double round_to_short(DType dtype, double value) {
  if (value == 0 || !std::isfinite(value)) return value;
  const FloatFormat format = format_of(dtype);
  const int last_place =
      std::max(std::ilogb(value), 1 - format.max_exponent) - format.fraction_bits;
  const double rounded = std::ldexp(std::rint(std::ldexp(value, -last_place)), last_place);
  return std::ilogb(rounded) > format.max_exponent ? std::copysign(kInfinity, value) : rounded;
}

DTypes join(DTypes first, const DTypes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

DTypes float_types() {
  return {DType::float32, DType::float64, DType::float16, DType::bfloat16};
}

DTypes integer_types() {
  return {DType::int8,  DType::int16,  DType::int32,  DType::int64,
          DType::uint8, DType::uint16, DType::uint32, DType::uint64};
}

DTypes number_types() {
  return join(float_types(), integer_types());
}

DTypes all_types() {
  return join(number_types(), {DType::boolean});
}

std::string short_name(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  if (dtype == DType::bfloat16) return "bf16";
  const char* integer_kind = is_unsigned(dtype) ? "u" : "i";
  return (is_floating_point(dtype) ? "f" : integer_kind) + std::to_string(bit_count(dtype));
}

bool is_unsigned(DType dtype) {
  return dtype == DType::boolean || dtype == DType::uint8 || dtype == DType::uint16 ||
         dtype == DType::uint32 || dtype == DType::uint64;
}

Number lowest(DType dtype) {
  if (is_unsigned(dtype)) return 0;
  return is_floating_point(dtype) ? -highest(dtype) : -highest(dtype) - 1;
}

Number highest(DType dtype) {
  if (dtype == DType::boolean) return 1;
  if (is_floating_point(dtype))
    return std::ldexp(2 - epsilon(dtype), format_of(dtype).max_exponent);
  return std::ldexp(1.0L, bit_count(dtype) - (is_unsigned(dtype) ? 0 : 1)) - 1;
}

double epsilon(DType dtype) {
  return is_floating_point(dtype) ? std::ldexp(1.0, -format_of(dtype).fraction_bits) : 0;
}

double working_epsilon(DType dtype) {
  return std::min(epsilon(dtype), epsilon(DType::float32));
}

double smallest_normal(DType dtype) {
  return std::ldexp(1.0, 1 - format_of(dtype).max_exponent);
}

std::vector<Number> extreme_values(DType dtype) {
  const Number whole = 1 / epsilon(dtype);
  return {kNan, kInfinity, -kInfinity, highest(dtype), lowest(dtype), whole, -whole};
}

std::uint64_t to_bits(Number integer) {
  return integer < 0 ? -static_cast<std::uint64_t>(-integer) : static_cast<std::uint64_t>(integer);
}

Number from_bits(DType dtype, std::uint64_t bits) {
  if (dtype == DType::boolean) return bits != 0;
  const int unused = 64 - bit_count(dtype);
  if (is_unsigned(dtype)) return bits << unused >> unused;
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

Number round_to(DType dtype, Number value) {
  switch (dtype) {
    case DType::boolean: return value != 0;
    case DType::float16:
    case DType::bfloat16: return round_to_short(dtype, static_cast<double>(value));
    case DType::float32: return static_cast<float>(value);
    case DType::float64: return static_cast<double>(value);
    default: return from_bits(dtype, to_bits(value));
  }
}

}  // namespace tenon::test
