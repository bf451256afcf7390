// LU with partial pivoting of a panel of up to TENON_MATRIX_BLOCK columns, and any number of rows.
//
// A block takes one panel, and keeps as many of its rows as fit in shared memory. It follows
// Crout's order, which updates each element once: in step j a thread finishes an element of column
// j, the block finds the pivot, and a thread finishes an element of row j.
#include <climits>

#include "backends/cuda_plugin/kernels/linalg/matrix.cuh"

namespace tenon::cuda {
namespace {

// The working copy of a panel. It is column-major, so neighbouring threads take neighbouring rows.
template <class T>
class Panel {
 public:
  struct Row {
    __device__ T& operator[](int column) const { return first[column * pitch]; }

    T* first;
    int pitch;
  };

  __device__ explicit Panel(const LuParams& p) : p_(p) {}

  __device__ Row operator[](int row) const {
    return row < p_.shared_rows ? shared_row(row) : spilled_row(row);
  }

  // Subtracts the first `depth` terms of L U from an element, and returns it. L and U take the same
  // roundings, so that equal rows cancel to a pivot of exactly zero.
  __device__ T eliminate(int row, int column, int depth) const {
    // Two calls, so that the compiler knows which memory each one reads.
    return row < p_.shared_rows ? eliminate(shared_row(row), column, depth)
                                : eliminate(spilled_row(row), column, depth);
  }

 private:
  __device__ Row shared_row(int row) const { return {shared_memory<T>() + row, p_.pitch()}; }

  __device__ Row spilled_row(int row) const {
    const int pitch = p_.rows - p_.shared_rows;
    T* const spilled = static_cast<T*>(p_.spilled) + int64_t{blockIdx.x} * p_.columns * pitch;
    return {spilled + (row - p_.shared_rows), pitch};
  }

  __device__ T eliminate(Row lower, int column, int depth) const {
    constexpr int kLoadsInFlight = 8;
    const T* const upper = shared_memory<T>() + column * p_.pitch();
    T value = lower[column];
#pragma unroll 1
    for (int first = 0; first < depth; first += kLoadsInFlight) {
      T terms[kLoadsInFlight];
#pragma unroll
      for (int k = 0; k < kLoadsInFlight; ++k) {
        terms[k] = first + k < depth ? lower[first + k] : 0;
      }
#pragma unroll
      for (int k = 0; k < kLoadsInFlight; ++k) {
        value = fma(-terms[k], first + k < depth ? upper[first + k] : 0, value);
      }
    }
    return lower[column] = value;
  }

  const LuParams& p_;
};

struct Candidate {
  uint64_t magnitude = 0;  // Its bits, which order as it does. NaN is the largest.
  int row = INT_MAX;
};

__device__ Candidate candidate_of(double value, int row) {
  return {isnan(value) ? UINT64_MAX : static_cast<uint64_t>(__double_as_longlong(fabs(value))),
          row};
}

__device__ Candidate better(Candidate a, Candidate b) {
  return (a.magnitude == b.magnitude ? a.row < b.row : a.magnitude > b.magnitude) ? a : b;
}

__device__ uint32_t warp_max(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(kFullMask, value);
#else
  return warp_reduce(value, kWarpSize, [](uint32_t a, uint32_t b) { return max(a, b); });
#endif
}

// A word at a time, among the lanes that are still in the lead.
__device__ Candidate best_in_warp(Candidate own) {
  const uint64_t high = warp_max(own.magnitude >> 32);
  const uint64_t largest = high << 32 | warp_max(own.magnitude >> 32 == high ? own.magnitude : 0);
  return {largest, static_cast<int>(~warp_max(own.magnitude == largest ? ~own.row : 0))};
}

// Includes a barrier, and needs another before the next call.
__device__ Candidate best_in_block(Candidate own) {
  __shared__ uint64_t magnitudes[kMostLuThreads / kWarpSize];
  __shared__ int rows[kMostLuThreads / kWarpSize];
  own = best_in_warp(own);
  if (lane_index() == 0) {
    magnitudes[warp_index()] = own.magnitude;
    rows[warp_index()] = own.row;
  }
  __syncthreads();
  const bool has_warp = lane_index() < blockDim.x / kWarpSize;
  return best_in_warp(has_warp ? Candidate{magnitudes[lane_index()], rows[lane_index()]} : own);
}

// The row of the input that the swaps have brought to this one.
__device__ int origin_of(int row, const int* pivot_rows, int steps) {
  for (int j = steps - 1; j >= 0; --j) {
    if (row == j || row == pivot_rows[j]) row = j + pivot_rows[j] - row;
  }
  return row;
}

template <class T>
__global__ void __launch_bounds__(kMostLuThreads) lu(const __grid_constant__ LuParams p) {
  __shared__ int pivot_rows[TENON_MATRIX_BLOCK];
  const StridedMatrix<const T> a(p.a, blockIdx.x);
  const StridedMatrix<T> factors(p.factors, blockIdx.x);
  const Panel<T> panel(p);
  grid_dependency_sync();
  a.for_each(p.rows, p.columns, [&](int i, int j) { panel[i][j] = a(i, j); });
  __syncthreads();

  for (int j = 0; j < p.columns; ++j) {
    Candidate best;
    for (int i = j + threadIdx.x; i < p.rows; i += blockDim.x) {
      best = better(best, candidate_of(panel.eliminate(i, j, j), i));
    }
    const int pivot_row = best_in_block(best).row;
    if (threadIdx.x == 0) pivot_rows[j] = pivot_row;
    for (int column = threadIdx.x; column < p.columns; column += blockDim.x) {
      const T displaced = panel[j][column];
      panel[j][column] = panel[pivot_row][column];
      panel[pivot_row][column] = displaced;
    }
    __syncthreads();

    const T pivot = panel[j][j];
    for (int i = j + 1 + threadIdx.x; i < p.rows && pivot != 0; i += blockDim.x) {
      panel[i][j] /= pivot;
    }
    for (int column = j + 1 + threadIdx.x; column < p.columns; column += blockDim.x) {
      panel.eliminate(j, column, j);
    }
    __syncthreads();
  }

  factors.for_each(p.rows, p.columns, [&](int i, int j) { factors(i, j) = panel[i][j]; });
  for (int i = threadIdx.x; i < p.rows; i += blockDim.x) {
    p.origins[int64_t{blockIdx.x} * p.rows + i] = origin_of(i, pivot_rows, p.columns);
  }
}

}  // namespace

Kernel lu_kernel(tenon_dtype dtype) {
  return dtype == TENON_FLOAT64 ? address_of(lu<double>) : address_of(lu<float>);
}

}  // namespace tenon::cuda
