// The parameters of Cholesky, LU and triangular solves.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

// An operand [batch, rows, columns] of float32 or float64. Its strides may be negative.
struct MatrixStack {
  void* data;
  std::int64_t matrix_stride;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

// The neighbouring lanes that hold one vector during a substitution: a column of a right-hand side,
// or a row of one of Cholesky's tiles.
inline constexpr int kLanesPerVector = 8;

inline constexpr int kCholeskyTile = kBlockSize / kLanesPerVector;

// Blocks poll it, so it has a cache line to itself.
struct PaddedCounter {
  int value;
  int padding[31];
};

struct CholeskyParams {
  MatrixStack a;
  MatrixStack l;
  int batch;
  int size;
  int tiles;  // Along each side.
  // The count of blocks that have started, and then that of the finished tiles in each row of tiles
  // of each matrix. Unused if a matrix is one tile.
  PaddedCounter* counters;

  TENON_HOST_DEVICE std::int64_t counter_count() const { return 1 + std::int64_t{batch} * tiles; }
};

// `a` is lower triangular.
struct SolveTriangularParams {
  MatrixStack a;
  MatrixStack b;
  MatrixStack x;
  int size;
  bool has_unit_diagonal;
  std::int64_t columns;
  std::int64_t blocks_per_matrix;

  // Between the columns of `a` in shared memory. It is odd, so a row lies in different banks.
  TENON_HOST_DEVICE int pitch() const { return round_up(size, kLanesPerVector) + 1; }
};

inline constexpr int kMostLuThreads = 1024;

struct LuParams {
  MatrixStack a;
  MatrixStack factors;
  std::int64_t* origins;  // [batch, rows], row-major.
  int rows;
  int columns;
  int shared_rows;  // The first rows, which lie in shared memory. No fewer than `columns`.
  void* spilled;    // The others: [batch, columns, rows - shared_rows].

  // Between the columns in shared memory. It is odd, so a row lies in different banks.
  TENON_HOST_DEVICE int pitch() const { return shared_rows | 1; }
};

Kernel clear_cholesky_counters_kernel();
Kernel cholesky_kernel(tenon_dtype dtype);
Kernel solve_triangular_kernel(tenon_dtype dtype);
Kernel lu_kernel(tenon_dtype dtype);

}  // namespace tenon::cuda
