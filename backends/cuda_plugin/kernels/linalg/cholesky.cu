// Left-looking tiled Cholesky, for matrices of any size, in one launch.
//
// A block takes one tile of 32 by 32, and eight lanes hold each of its rows in their registers. It
// subtracts the products of the tiles to its left as other blocks finish them. Then it factors the
// tile if that lies on the diagonal, and otherwise solves with the diagonal tile above it.
//
// Blocks take tiles in the order in which they start, a column after another. So each waits only
// for blocks that are already running, however few of them fit on the GPU.
#include <cuda/atomic>

#include "backends/cuda_plugin/kernels/linalg/matrix.cuh"

namespace tenon::cuda {
namespace {

constexpr int kSlots = kCholeskyTile / kLanesPerVector;

using AtomicCounter = ::cuda::atomic_ref<int, ::cuda::thread_scope_device>;

// A chunk of padding puts the same column of neighbouring rows in different banks.
template <class T>
struct alignas(kChunkBytes) SharedTile {
  T at[kCholeskyTile][kCholeskyTile + kChunkBytes / sizeof(T)];
};

struct TilePlace {
  int matrix, row, column;
};

__device__ TilePlace claim_tile(const CholeskyParams& p) {
  if (p.tiles == 1) return {static_cast<int>(blockIdx.x), 0, 0};
  __shared__ int ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(&p.counters->value, 1);
  __syncthreads();
  const int tile = ticket / p.batch;
  return {ticket % p.batch, tile % p.tiles, tile / p.tiles};
}

// How many tiles of one row of tiles are finished. They finish from left to right.
class RowProgress {
 public:
  __device__ RowProgress(const CholeskyParams& p, int matrix, int row)
      : counter_(p.counters + 1 + matrix * p.tiles + row) {}

  // The block sees the tile after its next barrier.
  __device__ void await(int column) {
    if (threadIdx.x != 0) return;
    while (finished_ <= column) {
      finished_ = AtomicCounter(counter_->value).load(::cuda::memory_order_acquire);
    }
  }

  __device__ void publish(int column) const {
    __syncthreads();
    if (threadIdx.x != 0) return;
    AtomicCounter(counter_->value).store(column + 1, ::cuda::memory_order_release);
  }

 private:
  PaddedCounter* counter_;
  int finished_ = 0;
};

// Calls visit(slot, row, column) for this thread's elements of a tile that lie in the matrix.
template <class Visit>
__device__ void for_each_slot(int size, int tile_row, int tile_column, Visit visit) {
  const int row = tile_row * kCholeskyTile + vector_index();
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    const int column = tile_column * kCholeskyTile + position_of(slot);
    if (row < size && column < size) visit(slot, row, column);
  }
}

template <class T>
__device__ void stage(const T (&values)[kSlots], SharedTile<T>& tile) {
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    tile.at[vector_index()][position_of(slot)] = values[slot];
  }
}

// values -= left right^T
template <class T>
__device__ void subtract_product(T (&values)[kSlots], const SharedTile<T>& left,
                                 const SharedTile<T>& right) {
  T sums[kSlots] = {};
#pragma unroll 8
  for (int k = 0; k < kCholeskyTile; ++k) {
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) {
      sums[slot] = fma(left.at[vector_index()][k], right.at[position_of(slot)][k], sums[slot]);
    }
  }
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    values[slot] -= sums[slot];
  }
}

template <class T>
__device__ T positive_or_nan(T pivot) {
  return pivot > 0 && isfinite(pivot) ? pivot : T{NAN};
}

// Factors the first `size` rows of a tile. The steps leave each column unscaled, as in L D L^T, so
// that no square root lies between one step and the next.
template <class T>
__device__ void factor_tile(T (&values)[kSlots], int size, SharedTile<T>& columns) {
  const int row = vector_index();
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    const int end = min(size, (slot + 1) * kLanesPerVector);
#pragma unroll 1
    for (int j = slot * kLanesPerVector; j < end; ++j) {
      T* const column = columns.at[j];
      if (position_of(slot) == j) {
        column[row] = row == j ? positive_or_nan(values[slot]) : values[slot];
      }
      __syncthreads();
      if (row <= j || row >= size) continue;
      const T multiplier = column[row] / column[j];
#pragma unroll
      for (int later = slot; later < kSlots; ++later) {
        const T reduced = fma(-multiplier, column[position_of(later)], values[later]);
        if (position_of(later) > j) values[later] = reduced;
      }
    }
  }
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    const int j = position_of(slot);
    if (j > row || row >= size) {
      values[slot] = 0;
    } else {
      const T root = sqrt(columns.at[j][j]);
      values[slot] = j == row ? root : values[slot] / root;
    }
  }
}

// values = values factor^-T. The reciprocal of a square root cannot overflow.
template <class T>
__device__ void solve_tile(T (&values)[kSlots], const SharedTile<T>& factor) {
  const T reciprocal = 1 / factor.at[lane_index()][lane_index()];
  substitute_forward(
      values, kCholeskyTile, [&](int i, int j) { return factor.at[i][j]; },
      [&](T value, int j) { return value * __shfl_sync(kFullMask, reciprocal, j); });
}

template <class T>
__global__ void __launch_bounds__(kBlockSize, 4)
    cholesky(const __grid_constant__ CholeskyParams p) {
  __shared__ SharedTile<T> left, right;
  grid_dependency_sync();
  const TilePlace own = claim_tile(p);
  const StridedMatrix<const T> a(p.a, own.matrix);
  const StridedMatrix<T> l(p.l, own.matrix);
  if (own.row < own.column) {
    return for_each_slot(p.size, own.row, own.column, [&](int, int i, int j) { l(i, j) = 0; });
  }
  // From L2, since another multiprocessor has just written it.
  const auto fetch = [&](T(&part)[kSlots], int row, int column) {
    for_each_slot(p.size, row, column,
                  [&](int slot, int i, int j) { part[slot] = __ldcg(&l(i, j)); });
  };

  T values[kSlots] = {};
  for_each_slot(p.size, own.row, own.column,
                [&](int slot, int i, int j) { values[slot] = a(i, j); });
  RowProgress own_row(p, own.matrix, own.row);
  RowProgress pivot_row(p, own.matrix, own.column);
  const bool is_diagonal = own.row == own.column;
  for (int k = 0; k < own.column; ++k) {
    if (!is_diagonal) pivot_row.await(k);
    own_row.await(k);
    __syncthreads();
    T beside[kSlots] = {};
    T above[kSlots] = {};
    fetch(beside, own.row, k);
    fetch(above, own.column, k);
    stage(beside, left);
    stage(above, right);
    __syncthreads();
    subtract_product(values, left, right);
  }

  if (!is_diagonal) pivot_row.await(own.column);
  __syncthreads();
  if (is_diagonal) {
    factor_tile(values, min(kCholeskyTile, p.size - own.row * kCholeskyTile), left);
  } else {
    T factor[kSlots] = {};
    fetch(factor, own.column, own.column);
    stage(factor, right);
    __syncthreads();
    solve_tile(values, right);
  }
  for_each_slot(p.size, own.row, own.column,
                [&](int slot, int i, int j) { l(i, j) = values[slot]; });
  if (p.tiles > 1) own_row.publish(own.column);
}

__global__ void __launch_bounds__(kBlockSize)
    clear_counters(const __grid_constant__ CholeskyParams p) {
  grid_dependency_sync();
  if (thread_index() < p.counter_count()) p.counters[thread_index()].value = 0;
}

}  // namespace

Kernel clear_cholesky_counters_kernel() {
  return address_of(clear_counters);
}

Kernel cholesky_kernel(tenon_dtype dtype) {
  return dtype == TENON_FLOAT64 ? address_of(cholesky<double>) : address_of(cholesky<float>);
}

}  // namespace tenon::cuda
