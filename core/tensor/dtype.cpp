#include "core/tensor/dtype.hpp"

#include "core/support/error.hpp"

namespace tenon::core {
namespace {

constexpr bool rows_are_in_order() {
  for (DType dtype = 0; dtype < std::ssize(kDTypes); ++dtype) {
    if (kDTypes[dtype].dtype != dtype) return false;
  }
  return true;
}
static_assert(rows_are_in_order());

}  // namespace

DType find_dtype(std::string_view DTypeTraits::*column, std::string_view name) {
  // An empty name finds the first row, not a type that the format lacks.
  for (const DTypeTraits& traits : kDTypes) {
    if (traits.*column == name) return traits.dtype;
  }
  return TENON_DTYPE_NONE;
}

void check_dtype(std::string_view op, DType dtype) {
  if (dtype_size(dtype) == 0) reject(op, dtype, " is not an element type");
}

DType default_dtype(TypeKind kind) {
  if (kind == TypeKind::boolean) return TENON_BOOL;
  return kind == TypeKind::integer ? TENON_INT64 : TENON_FLOAT32;
}

DType promote(std::string_view op, DType a, DType b) {
  if (a == b) return a;
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (is_half(a) && is_half(b)) return TENON_FLOAT32;
  if (is_unsigned(a) == is_unsigned(b)) return dtype_size(a) > dtype_size(b) ? a : b;

  const std::size_t signed_size = dtype_size(is_unsigned(a) ? b : a);
  const std::size_t unsigned_size = dtype_size(is_unsigned(a) ? a : b);
  for (const DType wide : {TENON_INT16, TENON_INT32, TENON_INT64}) {
    const std::size_t size = dtype_size(wide);
    if (size >= signed_size && size > unsigned_size) return wide;
  }
  reject(op, "no integer type holds both ", dtype_name(a), " and ", dtype_name(b),
         "; convert one of them first");
}

}  // namespace tenon::core
