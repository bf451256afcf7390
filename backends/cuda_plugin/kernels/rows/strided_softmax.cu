// Softmax along an outer dimension, such as the classes of each pixel, for many rows of up to 1,024
// floats. Neighbouring threads take neighbouring rows, so that accesses coalesce, and up to 32
// threads hold each row in their registers.
#include "backends/cuda_plugin/kernels/rows/rows.hpp"
#include "backends/cuda_plugin/kernels/rows/softmax.cuh"

namespace tenon::cuda {
namespace {

// Combines the values of the threads that share a row. Each use instantiates this with shared
// memory of its own, so one barrier is enough.
template <class Combine>
__device__ float across_row(float value, int rows_per_block, Combine combine) {
  __shared__ float values[kMostRowThreads];
  if (rows_per_block == blockDim.x) return value;
  values[threadIdx.x] = value;
  __syncthreads();
  const int first = threadIdx.x & (rows_per_block - 1);
  value = values[first];
  for (int other = first + rows_per_block; other < blockDim.x; other += rows_per_block) {
    value = combine(value, values[other]);
  }
  return value;
}

template <class Element, int kCount, bool kIsLogarithm>
__global__ void __launch_bounds__(kMostRowThreads, 2)
    softmax_strided_rows(const __grid_constant__ RowParams p) {
  const int rows_per_block = blockDim.x >> p.lanes.shift;
  const int64_t row = int64_t{blockIdx.x} * rows_per_block + (threadIdx.x & (rows_per_block - 1));
  const int first = threadIdx.x / rows_per_block * kCount;
  const int count = row < p.rows.count ? static_cast<int>(p.length) - first : 0;
  const Offsets at = p.rows.offsets(row);
  const Element* const x = &element<Element>(p.x, at[0] + first * p.x.step);
  Element* const y = &element<Element>(p.y, at[1] + first * p.y.step);
  grid_dependency_sync();

  Element stored[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    stored[i] = i < count ? x[i * p.x.step] : Element(-INFINITY);
  }
  float values[kCount];
  float largest = -INFINITY;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    values[i] = static_cast<float>(stored[i]);
    largest = fmaxf(largest, values[i]);
  }
  largest = across_row(largest, rows_per_block, [](float a, float b) { return fmaxf(a, b); });

  float sum = 0;
#pragma unroll
  for (float& value : values) {
    const float weight = exp_for<Element>(value - largest);
    sum += weight;
    value = kIsLogarithm ? value - largest : weight;
  }
  sum = across_row(sum, rows_per_block, [](float a, float b) { return a + b; });

  const float factor = kIsLogarithm ? std::log(sum) : __fdividef(1, sum);
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (i < count) y[i * p.y.step] = kIsLogarithm ? values[i] - factor : values[i] * factor;
  }
}

template <class Element, bool kIsLogarithm>
Kernel for_count(int count) {
  return for_least_size<4, 8, 16, 24, kMostStridedValues>(count, [](auto size) {
    return address_of(softmax_strided_rows<Element, decltype(size)::value, kIsLogarithm>);
  });
}

}  // namespace

Kernel strided_softmax_kernel(tenon_dtype dtype, int values_per_lane, bool logarithm) {
  return for_softmax(dtype, logarithm, [&](auto type, auto is_logarithm) {
    return for_count<decltype(type), decltype(is_logarithm)::value>(values_per_lane);
  });
}

}  // namespace tenon::cuda
