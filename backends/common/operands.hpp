// Questions about operands, and the wishes that a query can express.
#pragma once

#include <cstdint>

#include <tenon/plugin.h>
#include <tenon/half.hpp>

namespace tenon::backend {

inline bool is_present(const tenon_operand& operand) {
  return operand.dtype != TENON_DTYPE_NONE;
}

inline bool is_constant(const tenon_operand& operand) {
  return (operand.flags & TENON_OPERAND_CONSTANT) != 0;
}

TENON_HOST_DEVICE inline bool is_floating(tenon_dtype dtype) {
  return dtype >= TENON_FLOAT16 && dtype <= TENON_FLOAT64;
}

// The value type that loading an element gives: see <tenon/plugin/program.h>.
inline tenon_dtype widened(tenon_dtype dtype) {
  if (dtype == TENON_BOOL || dtype == TENON_UINT64 || dtype == TENON_FLOAT64) return dtype;
  return is_floating(dtype) ? TENON_FLOAT32 : TENON_INT64;
}

// The product of the sizes of the dimensions [first, last).
inline std::int64_t element_count(const tenon_operand& operand, int first, int last) {
  std::int64_t count = 1;
  for (int d = first; d < last; ++d) {
    count *= operand.shape[d];
  }
  return count;
}

inline std::int64_t element_count(const tenon_operand& operand) {
  return element_count(operand, 0, operand.rank);
}

inline bool has_unit_stride(const tenon_operand& operand, int dimension) {
  return operand.shape[dimension] == 1 || operand.strides[dimension] == 1;
}

inline bool has_unit_inner_stride(const tenon_operand& operand) {
  return operand.rank == 0 || has_unit_stride(operand, operand.rank - 1);
}

inline bool is_row_major(const tenon_operand& operand) {
  std::int64_t stride = 1;
  for (int d = operand.rank - 1; d >= 0; --d) {
    if (operand.shape[d] != 1 && operand.strides[d] != stride) return false;
    stride *= operand.shape[d];
  }
  return true;
}

// Whether [N, C, space...] lies densely in the order N, space..., C.
inline bool is_channels_last(const tenon_operand& operand) {
  std::int64_t stride = operand.shape[1];
  for (int d = operand.rank - 1; d >= 0; --d) {
    if (d == 1) continue;
    if (operand.shape[d] != 1 && operand.strides[d] != stride) return false;
    stride *= operand.shape[d];
  }
  return has_unit_stride(operand, 1);
}

// The inputs of attention.
enum AttentionInput { kQuery, kKey, kValue, kMask, kKeyCounts };

// How many of a cache's keys take part in attention.
TENON_HOST_DEVICE inline std::int64_t clamp_key_count(std::int64_t count, std::int64_t capacity) {
  if (count < 0) return 0;
  return count < capacity ? count : capacity;
}

// Whether an append of `count` positions from `start` on stays within a dimension of `size`.
TENON_HOST_DEVICE inline bool append_fits(std::int64_t start, std::int64_t count,
                                          std::int64_t size) {
  return start >= 0 && start <= size - count;
}

// The first position out of range, for an append that does not fit.
TENON_HOST_DEVICE inline std::int64_t first_misfit(std::int64_t start, std::int64_t size) {
  return start < 0 || start > size ? start : size;
}

// Each wish leaves `needs` alone if the operand is absent or already as wanted.

inline void want_dtype(const tenon_operand& operand, tenon_operand_needs& needs,
                       tenon_dtype dtype) {
  if (is_present(operand)) needs.dtype = dtype;
}

inline void want_row_major(const tenon_operand& operand, tenon_operand_needs& needs) {
  if (!is_present(operand) || is_row_major(operand)) return;
  for (int d = 0; d < operand.rank; ++d) {
    needs.strides[d] = element_count(operand, d + 1, operand.rank);
  }
}

inline void want_unit_inner_stride(const tenon_operand& operand, tenon_operand_needs& needs) {
  if (is_present(operand) && !has_unit_inner_stride(operand)) want_row_major(operand, needs);
}

inline void want_channels_last(const tenon_operand& operand, tenon_operand_needs& needs) {
  if (!is_present(operand) || is_channels_last(operand)) return;
  needs.strides[0] = element_count(operand, 1, operand.rank);
  needs.strides[1] = 1;
  for (int d = 2; d < operand.rank; ++d) {
    needs.strides[d] = operand.shape[1] * element_count(operand, d + 1, operand.rank);
  }
}

// One shape, and the strides of N operands over it.
template <int N>
struct Dimensions {
  int rank;
  std::int64_t count;  // Of elements.
  std::int64_t shape[TENON_MAX_RANK];
  std::int64_t strides[N][TENON_MAX_RANK];
};

// The dimensions [first, last) of the first operand's shape, with those of size 1 dropped and
// neighbours joined where every operand allows it. The rank is at least 1. An absent operand gets
// zero strides.
template <int N>
Dimensions<N> merge_dimensions(const tenon_operand* const (&operands)[N], int first, int last) {
  Dimensions<N> merged{0, element_count(*operands[0], first, last), {1}, {}};
  for (int d = first; d < last; ++d) {
    const std::int64_t size = operands[0]->shape[d];
    if (size == 1) continue;
    const auto stride = [&](int i) {
      return is_present(*operands[i]) ? operands[i]->strides[d] : 0;
    };
    bool joins = merged.rank > 0;
    for (int i = 0; joins && i < N; ++i) {
      joins = merged.strides[i][merged.rank - 1] == stride(i) * size;
    }
    if (!joins) merged.shape[merged.rank++] = 1;
    merged.shape[merged.rank - 1] *= size;
    for (int i = 0; i < N; ++i) {
      merged.strides[i][merged.rank - 1] = stride(i);
    }
  }
  if (merged.rank == 0) merged.rank = 1;
  return merged;
}

}  // namespace tenon::backend
