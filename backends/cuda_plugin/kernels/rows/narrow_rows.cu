// Softmax and normalisation of many rows of fewer than 64 floats that lie end to end. A block
// stages a tile of rows in shared memory, and a thread takes whole rows.
#include "backends/cuda_plugin/kernels/narrow_rows.cuh"
#include "backends/cuda_plugin/kernels/rows/rows.hpp"
#include "backends/cuda_plugin/kernels/rows/softmax.cuh"

namespace tenon::cuda {
namespace {

// Calls change(row) for each of the thread's rows.
template <class Change>
__device__ void change_rows(const RowParams& p, Change change) {
  const RowTile tile(p.rows.count, p.length);
  tile.read(p.x);
  tile.for_each_row([&](const auto& row, int64_t /*number*/) { change(row); });
  tile.write(p.y);
}

template <class Element, bool kIsLogarithm>
__global__ void __launch_bounds__(kNarrowRowThreads, kNarrowRowBlocks)
    softmax_narrow_rows(const __grid_constant__ RowParams p) {
  grid_dependency_sync();
  change_rows(p, [&](const auto& row) {
    float largest = -INFINITY, sum = 0;
    row.for_each([&](float value, int) { largest = fmaxf(largest, value); });
    if (kIsLogarithm) {
      row.for_each([&](float value, int) { sum += exp_for<Element>(value - largest); });
      const float shift = std::log(sum);
      return row.update([&](float value, int) { return value - largest - shift; });
    }
    row.update([&](float value, int) {
      const float weight = exp_for<Element>(value - largest);
      sum += weight;
      return weight;
    });
    const float factor = __fdividef(1, sum);
    row.update([&](float weight, int) { return weight * factor; });
  });
}

__global__ void __launch_bounds__(kNarrowRowThreads, kNarrowRowBlocks)
    normalize_narrow_rows(const __grid_constant__ RowParams p) {
  __shared__ float2 weights_and_biases[kLongestNarrowRow];
  grid_dependency_sync();
  if (threadIdx.x < p.length) {
    const auto read = [](const Elements& from, float if_absent) {
      return from.data != nullptr ? load<float>(from, threadIdx.x) : if_absent;
    };
    weights_and_biases[threadIdx.x] = {read(p.weight, 1), read(p.bias, 0)};
  }
  const float length = p.length, reciprocal = 1 / length, epsilon = p.epsilon;
  change_rows(p, [&](const auto& row) {
    float sum = 0, squares = 0;
    if (p.center) row.for_each([&](float value, int) { sum += value; });
    const float mean = fast_divide(sum, length, reciprocal);
    row.for_each([&](float value, int) { squares += (value - mean) * (value - mean); });
    const float scale = rsqrt(squares * reciprocal + epsilon);
    row.update([&](float value, int column) {
      const auto [weight, bias] = weights_and_biases[column];
      return (value - mean) * scale * weight + bias;
    });
  });
}

}  // namespace

Kernel narrow_softmax_kernel(tenon_dtype dtype, bool logarithm) {
  return for_softmax(dtype, logarithm, [](auto type, auto is_logarithm) {
    return address_of(softmax_narrow_rows<decltype(type), decltype(is_logarithm)::value>);
  });
}

Kernel narrow_normalize_kernel() {
  return address_of(normalize_narrow_rows);
}

}  // namespace tenon::cuda
