// What the tests know of the element types, worked out without the library's help.
#pragma once

#include <tenon/dtype.hpp>

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace tenon::test {

// Holds every value of every element type exactly, 64-bit integers included.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using DTypes = std::vector<DType>;
DTypes float_types();
DTypes integer_types();
DTypes number_types();  // All but bool.
DTypes all_types();

// "f32", "u8", "bool" and so on.
std::string short_name(DType dtype);
bool is_unsigned(DType dtype);

// The finite range.
Number lowest(DType dtype);
Number highest(DType dtype);

// The gap between 1 and the next value; 0 for integers.
double epsilon(DType dtype);
// The same for the type that arithmetic on `dtype` is done in.
double working_epsilon(DType dtype);
// The smallest positive value of a floating type that has full precision.
double smallest_normal(DType dtype);

// Of a floating type: NaN, and with either sign infinity, the largest finite value and the least
// one that has no fraction, which for float32 is 2^23.
std::vector<Number> extreme_values(DType dtype);

// Two's complement, both ways.
std::uint64_t to_bits(Number integer);
Number from_bits(DType dtype, std::uint64_t bits);

// The value as `dtype` stores it: floats round to nearest even, and integers truncate and wrap.
Number round_to(DType dtype, Number value);

}  // namespace tenon::test
