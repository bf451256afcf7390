#include "core/tensor/scalar.hpp"

#include <tenon/half.hpp>

#include <cmath>
#include <cstring>

#include "core/support/error.hpp"

namespace tenon::core {
namespace {

template <class T>
T read(const void* data) {
  T value;
  std::memcpy(&value, data, sizeof value);
  return value;
}

double rounded(double value, DType dtype) {
  const auto single = static_cast<float>(value);
  if (dtype == TENON_FLOAT16) return static_cast<float>(half(single));
  if (dtype == TENON_BFLOAT16) return static_cast<float>(bfloat16(single));
  return dtype == TENON_FLOAT32 ? single : value;
}

}  // namespace

Scalar Scalar::load(const void* data, DType dtype) {
  switch (dtype) {
    case TENON_BOOL: return read<std::uint8_t>(data) != 0;
    case TENON_INT8: return read<std::int8_t>(data);
    case TENON_INT16: return read<std::int16_t>(data);
    case TENON_INT32: return read<std::int32_t>(data);
    case TENON_INT64: return read<std::int64_t>(data);
    case TENON_UINT8: return read<std::uint8_t>(data);
    case TENON_UINT16: return read<std::uint16_t>(data);
    case TENON_UINT32: return read<std::uint32_t>(data);
    case TENON_UINT64: return read<std::uint64_t>(data);
    case TENON_FLOAT16: return static_cast<float>(read<half>(data));
    case TENON_BFLOAT16: return static_cast<float>(read<bfloat16>(data));
    case TENON_FLOAT32: return read<float>(data);
    default: return read<double>(data);
  }
}

Scalar Scalar::converted(std::string_view op, DType dtype) const {
  if (dtype == TENON_BOOL) return real_ != 0;
  if (is_floating(dtype)) return rounded(real_, dtype);

  // A long double holds every 64-bit integer exactly.
  long double whole = integer_;
  if (dtype_ == TENON_UINT64) whole = static_cast<std::uint64_t>(integer_);
  if (dtype_ == TENON_FLOAT64) whole = std::trunc(real_);

  const long double past_highest = std::ldexp(1.0L, traits_of(dtype).digits);
  const long double lowest = is_unsigned(dtype) ? 0 : -past_highest;
  if (!(whole >= lowest && whole < past_highest)) {
    reject(op, to_string(*this), " does not fit in ", dtype_name(dtype));
  }
  if (is_unsigned(dtype)) return static_cast<std::uint64_t>(whole);
  return static_cast<std::int64_t>(whole);
}

std::string to_string(const Scalar& scalar) {
  switch (scalar.dtype()) {
    case TENON_BOOL: return scalar.integer() ? "true" : "false";
    case TENON_INT64: return concat(scalar.integer());
    case TENON_UINT64: return concat(static_cast<std::uint64_t>(scalar.integer()));
    default: return concat(scalar.real());
  }
}

}  // namespace tenon::core
