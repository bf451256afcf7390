// The GEMM kernels that use neither tensor cores nor a pipeline.
//
// plain_gemm takes any type, strides and alignment: a block computes 32 by 32 outputs. gemv takes
// float32 and float64 when m or n is 1: some lanes, or a block, share each output. reduce_split_k
// adds the partial sums of a split-K GEMM and applies the epilogue, a thread to each output.
#include "backends/cuda_plugin/kernels/epilogue.cuh"
#include "backends/cuda_plugin/kernels/gemm/gemm.hpp"

namespace tenon::cuda {
namespace {

template <class T>
__device__ void write_sum(const GemmOutput& output, const Offsets<kGemmOperands>& at, int64_t row,
                          int64_t column, T sum) {
  const int64_t residual_offset =
      at[kResidual] + row * output.residual_pitch + column * output.residual.step;
  store(output.y, at[kOperandY] + row * output.y_pitch + column * output.y.step,
        apply_epilogue(sum, output.bias, at[kBias] + column * output.bias.step, output.residual,
                       residual_offset, output.epilogue));
}

template <class T>
using Square = T[kPlainTile][kPlainTile + 1];  // Padded against bank conflicts.

constexpr int kWarps = kBlockSize / kWarpSize;
constexpr int kRowsPerWarp = kPlainTile / kWarps;

// Reads square[row][k], with the lanes along whichever of the two is closer in memory.
template <class T>
__device__ void read_square(const Factor& factor, int64_t offset, int64_t rows, int64_t k_size,
                            Square<T>& square) {
  const bool lanes_take_rows = factor.step != 1;
#pragma unroll 1
  for (int other = warp_index(); other < kPlainTile; other += kWarps) {
    const int row = lanes_take_rows ? lane_index() : other;
    const int k = lanes_take_rows ? other : lane_index();
    square[row][k] = row < rows && k < k_size
                         ? load<T>(factor.elements, offset + row * factor.pitch + k * factor.step)
                         : 0;
  }
}

template <class T>
__global__ void plain_gemm(const __grid_constant__ GemmParams p) {
  __shared__ Square<T> a, b;
  const uint32_t row_tiles = divide_up(p.m, kPlainTile);
  const uint32_t column_tiles = divide_up(p.n, kPlainTile);
  const int64_t column = int64_t{blockIdx.x % column_tiles} * kPlainTile;
  const int64_t row = int64_t{blockIdx.x / column_tiles % row_tiles} * kPlainTile;
  const Offsets at = p.batch.offsets(blockIdx.x / column_tiles / row_tiles);
  const int own_row = warp_index() * kRowsPerWarp;
  grid_dependency_sync();

  T sums[kRowsPerWarp] = {};
  for (int64_t k = 0; k < p.k; k += kPlainTile) {
    read_square(p.a, at[kOperandA] + row * p.a.pitch + k * p.a.step, p.m - row, p.k - k, a);
    read_square(p.b, at[kOperandB] + column * p.b.pitch + k * p.b.step, p.n - column, p.k - k, b);
    __syncthreads();
#pragma unroll 4
    for (int j = 0; j < kPlainTile; ++j) {
      for (int i = 0; i < kRowsPerWarp; ++i) {
        sums[i] += a[own_row + i][j] * b[lane_index()][j];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < kRowsPerWarp; ++i) {
    if (row + own_row + i < p.m && column + lane_index() < p.n) {
      write_sum(p.output, at, row + own_row + i, column + lane_index(), sums[i]);
    }
  }
}

// This lane's share of a dot product: every `lanes`-th chunk of a and b.
template <class T>
__device__ T dot_chunks(const T* a, const T* b, int k_size, int lane, int lanes) {
  constexpr int kSize = kChunkBytes / sizeof(T);
  struct alignas(kChunkBytes) Chunk {
    T values[kSize];
  };
  T sum = 0;
#pragma unroll 4
  for (int chunk = lane; chunk < k_size / kSize; chunk += lanes) {
    const Chunk left = reinterpret_cast<const Chunk*>(a)[chunk];
    const Chunk right = reinterpret_cast<const Chunk*>(b)[chunk];
    for (int i = 0; i < kSize; ++i) {
      sum += left.values[i] * right.values[i];
    }
  }
  const int last = k_size / kSize * kSize + lane;
  return last < k_size ? sum + a[last] * b[last] : sum;
}

template <class T>
__global__ void __launch_bounds__(kMostGemvThreads)
    gemv(const __grid_constant__ GemvParams params) {
  __shared__ T warp_sums[kMostGemvThreads / kWarpSize];
  const GemmParams& p = params.gemm;
  const int lanes = 1 << params.lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  const auto [matrix, position] = params.length.divide(thread_index() >> params.lane_bits);
  const int64_t row = p.m == 1 ? 0 : position;
  const int64_t column = p.m == 1 ? position : 0;
  const bool exists = matrix < p.batch.count;
  const Offsets at = p.batch.offsets(exists ? matrix : 0);
  prefetch_params(params);
  grid_dependency_sync();

  T sum = dot_chunks(&element<T>(p.a.elements, at[kOperandA] + row * p.a.pitch),
                     &element<T>(p.b.elements, at[kOperandB] + column * p.b.pitch),
                     exists ? p.k : 0, lane, lanes);
  const auto add = [](T a, T b) { return a + b; };
  sum = warp_reduce(sum, lanes, add);
  if (lanes > kWarpSize) {
    if (lane_index() == 0) warp_sums[warp_index()] = sum;
    __syncthreads();
    const int warps = lanes / kWarpSize;
    sum = warp_reduce(warp_sums[lane_index() % warps], warps, add);
  }
  if (exists && lane == 0) write_sum(p.output, at, row, column, sum);
}

template <class T>
__global__ void reduce_split_k(const __grid_constant__ GemmParams p) {
  const int64_t count = p.batch.count * p.m * p.n;
  const int64_t batch_row = thread_index() / p.n;
  const int64_t matrix = batch_row / p.m;
  grid_dependency_sync();
  if (thread_index() >= count) return;
  T sum = 0;
#pragma unroll 8
  for (int split = 0; split < p.k; ++split) {
    sum += element<T>(p.a.elements, split * count + thread_index());
  }
  write_sum(p.output, p.batch.offsets(matrix), batch_row - matrix * p.m,
            thread_index() - batch_row * p.n, sum);
}

}  // namespace

// Integers of any type wrap to the same low bits as uint64_t does.
Kernel plain_gemm_kernel(tenon_dtype value_type) {
  if (value_type == TENON_FLOAT32) return address_of(plain_gemm<float>);
  return address_of(value_type == TENON_FLOAT64 ? plain_gemm<double> : plain_gemm<uint64_t>);
}

Kernel gemv_kernel(bool in_doubles) {
  return address_of(in_doubles ? gemv<double> : gemv<float>);
}

Kernel reduce_split_k_kernel(bool in_doubles) {
  return address_of(in_doubles ? reduce_split_k<double> : reduce_split_k<float>);
}

}  // namespace tenon::cuda
