// Forward substitution with a triangle of up to TENON_MATRIX_BLOCK rows. A block copies the
// triangle to shared memory, and takes up to 32 columns of the right-hand side. Eight lanes hold a
// column in their registers, and pass each unknown round by a shuffle.
#include "backends/cuda_plugin/kernels/linalg/matrix.cuh"

namespace tenon::cuda {
namespace {

template <class T>
__global__ void __launch_bounds__(kBlockSize)
    solve_triangular(const __grid_constant__ SolveTriangularParams p) {
  constexpr int kSlots = TENON_MATRIX_BLOCK / kLanesPerVector;
  const int64_t matrix = blockIdx.x / p.blocks_per_matrix;
  const int64_t column =
      blockIdx.x % p.blocks_per_matrix * (blockDim.x / kLanesPerVector) + vector_index();
  const StridedMatrix<const T> a(p.a, matrix);
  const StridedMatrix<const T> b(p.b, matrix);
  const StridedMatrix<T> x(p.x, matrix);
  const auto triangle = [&](int i, int j) -> T& { return shared_memory<T>()[j * p.pitch() + i]; };
  const auto is_inside = [&](int slot) { return column < p.columns && position_of(slot) < p.size; };
  grid_dependency_sync();

  // Spare lanes hold ones, since dividing a zero takes the slow path.
  T values[kSlots];
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    values[slot] = is_inside(slot) ? b(position_of(slot), column) : 1;
  }
  a.for_each(p.size, p.size, [&](int i, int j) { triangle(i, j) = a(i, j); });
  __syncthreads();
  if (!__any_sync(kFullMask, column < p.columns)) return;

  substitute_forward(values, p.size, triangle, [&](T value, int j) {
    return p.has_unit_diagonal ? value : value / triangle(j, j);
  });
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    if (is_inside(slot)) x(position_of(slot), column) = values[slot];
  }
}

}  // namespace

Kernel solve_triangular_kernel(tenon_dtype dtype) {
  return dtype == TENON_FLOAT64 ? address_of(solve_triangular<double>)
                                : address_of(solve_triangular<float>);
}

}  // namespace tenon::cuda
