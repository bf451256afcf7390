// Element types: the table of their traits, and how they combine.
#pragma once

#include <tenon/c/types.h>

#include <cstddef>
#include <iterator>
#include <string_view>

namespace tenon::core {

using DType = tenon_dtype;

// In the order of promotion.
enum class TypeKind { none, boolean, integer, floating };

struct DTypeTraits {
  DType dtype;
  const char* name;
  TypeKind kind;
  std::size_t size;  // In bytes, as tenon_dtype_size gives it.
  bool is_unsigned;  // Only integers count as unsigned.
  // As in std::numeric_limits: the bits of an integer without its sign, which give its range, or
  // those of a float's significand.
  int digits;
  DType widened;              // The type that kernels compute in.
  std::string_view npy_code;  // Without the byte order. Empty if NumPy has no such type.
  std::string_view safetensors_name;
};

// Indexed by DType. The first row stands for every value that is no type.
// clang-format off
inline constexpr DTypeTraits kDTypes[] = {
    {TENON_DTYPE_NONE, "unknown", TypeKind::none, 0, false, 0, TENON_DTYPE_NONE, "", ""},
    {TENON_BOOL,     "bool",     TypeKind::boolean,  1, false, 1,  TENON_BOOL,    "b1", "BOOL"},
    {TENON_INT8,     "int8",     TypeKind::integer,  1, false, 7,  TENON_INT64,   "i1", "I8"},
    {TENON_INT16,    "int16",    TypeKind::integer,  2, false, 15, TENON_INT64,   "i2", "I16"},
    {TENON_INT32,    "int32",    TypeKind::integer,  4, false, 31, TENON_INT64,   "i4", "I32"},
    {TENON_INT64,    "int64",    TypeKind::integer,  8, false, 63, TENON_INT64,   "i8", "I64"},
    {TENON_UINT8,    "uint8",    TypeKind::integer,  1, true,  8,  TENON_INT64,   "u1", "U8"},
    {TENON_UINT16,   "uint16",   TypeKind::integer,  2, true,  16, TENON_INT64,   "u2", "U16"},
    {TENON_UINT32,   "uint32",   TypeKind::integer,  4, true,  32, TENON_INT64,   "u4", "U32"},
    {TENON_UINT64,   "uint64",   TypeKind::integer,  8, true,  64, TENON_UINT64,  "u8", "U64"},
    {TENON_FLOAT16,  "float16",  TypeKind::floating, 2, false, 11, TENON_FLOAT32, "f2", "F16"},
    {TENON_BFLOAT16, "bfloat16", TypeKind::floating, 2, false, 8,  TENON_FLOAT32, "",   "BF16"},
    {TENON_FLOAT32,  "float32",  TypeKind::floating, 4, false, 24, TENON_FLOAT32, "f4", "F32"},
    {TENON_FLOAT64,  "float64",  TypeKind::floating, 8, false, 53, TENON_FLOAT64, "f8", "F64"},
};
// clang-format on

// Takes any value, since a caller's has not always been checked yet.
constexpr const DTypeTraits& traits_of(DType dtype) {
  return kDTypes[dtype >= 0 && dtype < std::ssize(kDTypes) ? dtype : 0];
}

// The type that has this name in a column of the table, or TENON_DTYPE_NONE.
DType find_dtype(std::string_view DTypeTraits::*column, std::string_view name);

void check_dtype(std::string_view op, DType dtype);

inline const char* dtype_name(DType dtype) {
  return traits_of(dtype).name;
}
inline std::size_t dtype_size(DType dtype) {
  return traits_of(dtype).size;
}
inline TypeKind kind_of(DType dtype) {
  return traits_of(dtype).kind;
}
inline DType widened(DType dtype) {
  return traits_of(dtype).widened;
}

inline bool is_floating(DType dtype) {
  return kind_of(dtype) == TypeKind::floating;
}
// float16 or bfloat16.
inline bool is_half(DType dtype) {
  return is_floating(dtype) && dtype_size(dtype) == 2;
}
inline bool is_integer(DType dtype) {
  return kind_of(dtype) == TypeKind::integer;
}
inline bool is_unsigned(DType dtype) {
  return traits_of(dtype).is_unsigned;
}

// bool, int64 or float32.
DType default_dtype(TypeKind kind);

// The higher kind wins; within a kind, the smallest type that holds both.
DType promote(std::string_view op, DType a, DType b);

}  // namespace tenon::core
