// The keys by which a sort and a top-k order their elements.
#pragma once

#include "backends/cuda_plugin/kernels/elements.cuh"
#include "backends/cuda_plugin/kernels/sort.hpp"

namespace tenon::cuda {

// Floats of up to 32 bits are told apart by the high half of their keys.
__device__ inline bool has_short_keys(const SortRows& rows) {
  return backend::is_floating(rows.x.dtype) && rows.x.dtype != TENON_FLOAT64;
}

// Bits that order as the element does, with NaN above everything and the two zeros equal.
__device__ inline uint64_t ascending_key(const SortRows& rows, int64_t offset) {
  constexpr uint64_t kSignBit = uint64_t{1} << 63;
  const auto of_float = [](auto value, uint64_t bits) -> uint64_t {
    if (isnan(value)) return UINT64_MAX;
    if (value == 0) return kSignBit;
    return value < 0 ? ~bits : bits | kSignBit;
  };
  if (has_short_keys(rows)) {
    const float value = load<float>(rows.x, offset);
    return of_float(value, uint64_t{__float_as_uint(value)} << 32);
  }
  if (rows.x.dtype == TENON_FLOAT64) {
    const double value = element<double>(rows.x, offset);
    return of_float(value, __double_as_longlong(value));
  }
  const int64_t value = load<int64_t>(rows.x, offset);
  if (rows.x.dtype == TENON_UINT64) return value;
  return (value < 0 ? value + rows.wrap : value) ^ kSignBit;
}

__device__ inline int64_t position_of(const SortRows& rows, int64_t row, int64_t column) {
  return rows.candidates != nullptr ? rows.candidates[row * rows.length + column] : column;
}

// Of a column in the row that starts at `start` in x.
__device__ inline uint64_t key_of(const SortRows& rows, int64_t row, int64_t start,
                                  int64_t column) {
  const uint64_t key = ascending_key(rows, start + position_of(rows, row, column) * rows.step);
  return rows.descending ? ~key : key;
}

}  // namespace tenon::cuda
