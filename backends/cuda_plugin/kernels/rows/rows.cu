// The general kernels for softmax and normalisation, which take any length, strides and floating
// type. They run what the other kernels of this folder decline. Some lanes of a warp, or a block,
// share each row.
#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/rows/rows.hpp"

namespace tenon::cuda {
namespace {

// A thread's share of a row: every `lanes`-th quad. The first kCached stay in registers, and the
// rest are read again in each pass.
template <class T, int kCached>
class Row {
 public:
  __device__ explicit Row(const RowParams& params) : p_(params) {
    const auto [row_in_block, lane] = p_.lanes.divide(threadIdx.x);
    const int64_t row = int64_t{blockIdx.x} * p_.lanes.divide(blockDim.x).quotient + row_in_block;
    lane_ = lane;
    length_ = row < p_.rows.count ? p_.length : 0;
    at_ = p_.rows.offsets(row);
  }

  __device__ Fetched<T> fetch_quad(const Quads& from, int64_t offset, int64_t quad) const {
    const int size = from.data == nullptr ? 0 : size_of_quad(quad);
    return fetch<T>(from, offset + column(quad) * from.step, size);
  }

  __device__ void read() {
    Fetched<T> fetched[kCached];
#pragma unroll
    for (int quad = 0; quad < kCached; ++quad) {
      fetched[quad] = fetch_quad(p_.x, at_[0], quad);
    }
#pragma unroll
    for (int quad = 0; quad < kCached; ++quad) {
      cache_[quad] = decode(p_.x, fetched[quad]);
    }
  }

  // Combines term(value) over the whole row. Every thread of the block must call it.
  template <class Term, class Combine>
  __device__ T fold(T total, Term term, Combine combine) const {
    const T nothing = total;
    for_each([&](int64_t quad, const Quad<T>& values) {
      const int size = size_of_quad(quad);
      T terms[kQuad];
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        terms[i] = i < size ? term(values[i]) : nothing;
      }
      total = combine(total, combine(combine(terms[0], terms[1]), combine(terms[2], terms[3])));
    });
    total = warp_reduce(total, p_.lanes.value, combine);
    return p_.lanes.value > kWarpSize ? fold_warps(total, combine, term) : total;
  }

  template <class Term>
  __device__ T sum(Term term) const {
    return fold(T{0}, term, [](T a, T b) { return a + b; });
  }

  // Writes transform(quad, values) to y.
  template <class Transform>
  __device__ void write(Transform transform) const {
    for_each([&](int64_t quad, const Quad<T>& values) {
      store(p_.y, at_[1] + column(quad) * p_.y.step, size_of_quad(quad), transform(quad, values));
    });
  }

 private:
  __device__ int64_t column(int64_t quad) const {
    return (quad * p_.lanes.value + lane_) * kQuad;
  }
  __device__ int size_of_quad(int64_t quad) const {
    return count_before(length_, column(quad), kQuad);
  }

  template <class Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll
    for (int quad = 0; quad < kCached; ++quad) {
      visit(quad, cache_[quad]);
    }
    if constexpr (kCached > 1 || std::is_same_v<T, double>) {
#pragma unroll 1
      for (int64_t quad = kCached; column(quad) < length_; ++quad) {
        visit(quad, decode(p_.x, fetch_quad(p_.x, at_[0], quad)));
      }
    }
  }

  // Combines the totals of a block's warps. Each pass instantiates this with shared memory of its
  // own, so one barrier is enough.
  template <class Combine, class Term>
  __device__ T fold_warps(T total, Combine combine, Term /*tag*/) const {
    __shared__ T totals[kMostRowThreads / kWarpSize];
    if (lane_index() == 0) totals[warp_index()] = total;
    __syncthreads();
    total = totals[0];
#pragma unroll 3
    for (int warp = 1; warp < p_.lanes.value / kWarpSize; ++warp) {
      total = combine(total, totals[warp]);
    }
    return total;
  }

  const RowParams& p_;
  int lane_;
  int64_t length_;
  Offsets<2> at_;
  Quad<T> cache_[kCached];
};

template <class T, int kCached>
__global__ void __launch_bounds__(kMostRowThreads) softmax(const __grid_constant__ RowParams p) {
  Row<T, kCached> row(p);
  grid_dependency_sync();
  row.read();
  const T largest = row.fold(
      T{-INFINITY}, [](T x) { return x; }, [](T a, T b) { return std::fmax(a, b); });
  const T sum = row.sum([&](T x) { return std::exp(x - largest); });
  const T factor = p.logarithm ? std::log(sum) : 1 / sum;
  row.write([&](int64_t /*quad*/, Quad<T> values) {
    for (T& x : values.values) {
      x = p.logarithm ? x - largest - factor : std::exp(x - largest) * factor;
    }
    return values;
  });
}

template <class T, int kCached>
__global__ void __launch_bounds__(kMostRowThreads) normalize(const __grid_constant__ RowParams p) {
  Row<T, kCached> row(p);
  const T epsilon = p.epsilon;
  const T length = p.length;
  if (!p.has_constant_weights) grid_dependency_sync();
  const Fetched<T> first_weights = row.fetch_quad(p.weight, 0, 0);
  const Fetched<T> first_biases = row.fetch_quad(p.bias, 0, 0);
  grid_dependency_sync();
  row.read();
  const T mean = p.center ? row.sum([](T x) { return x; }) / length : 0;
  const T scale = rsqrt(row.sum([&](T x) { return (x - mean) * (x - mean); }) / length + epsilon);
  row.write([&](int64_t quad, Quad<T> values) {
    const Quad<T> weights =
        decode(p.weight, quad == 0 ? first_weights : row.fetch_quad(p.weight, 0, quad));
    const Quad<T> biases =
        decode(p.bias, quad == 0 ? first_biases : row.fetch_quad(p.bias, 0, quad));
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      values[i] = (values[i] - mean) * scale * (p.weight.data ? weights[i] : 1) + biases[i];
    }
    return values;
  });
}

}  // namespace

Kernel softmax_kernel(bool in_doubles, int cached_quads) {
  if (in_doubles) return address_of(softmax<double, 1>);
  return address_of(cached_quads == 1 ? softmax<float, 1> : softmax<float, kMostCachedQuads>);
}

Kernel normalize_kernel(bool in_doubles, int cached_quads) {
  if (in_doubles) return address_of(normalize<double, 1>);
  return address_of(cached_quads == 1 ? normalize<float, 1> : normalize<float, kMostCachedQuads>);
}

}  // namespace tenon::cuda
