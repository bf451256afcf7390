// Softmax of rows with a step of 1. Wherever a row starts, most of it moves in aligned quads, and
// the few elements before and after those go to a thread each.
#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/rows.hpp"

namespace tenon::cuda {
namespace {

// kQuads quads of a row, some way apart, and perhaps an element of its edges.
template <int kQuads>
struct Values {
  // Ignores NaN.
  __device__ float largest() const {
    float top = edge;
#pragma unroll
    for (const Quad<float>& quad : quads) {
      top = fmaxf(top, fmaxf(fmaxf(quad[0], quad[1]), fmaxf(quad[2], quad[3])));
    }
    return top;
  }

  __device__ float sum() const {
    float total = edge;
#pragma unroll
    for (const Quad<float>& quad : quads) {
      total += (quad[0] + quad[1]) + (quad[2] + quad[3]);
    }
    return total;
  }

  template <class Function>
  __device__ void map(Function function) {
    edge = function(edge);
#pragma unroll
    for (int i = 0; i < kQuads * kQuad; ++i) {
      quads[i / kQuad][i % kQuad] = function(quads[i / kQuad][i % kQuad]);
    }
  }

  Quad<float> quads[kQuads];
  float edge;
};

// A thread's values are the quads first, first + spacing, ... and edge element number `first`.
template <class Element>
class Row {
 public:
  __device__ Row(const Element* x, Element* y, int length)
      : x_(x),
        y_(y),
        head_(-(reinterpret_cast<std::uintptr_t>(x) / sizeof(Element)) % kQuad),
        quads_(static_cast<unsigned>(length - head_) / kQuad),
        edges_(length - quads_ * kQuad) {}

  __device__ int quads() const { return quads_; }

  __device__ void prefetch_quad(int quad) const {
    if (quad < quads_) prefetch(x_ + head_ + quad * kQuad);
  }

  // What the row lacks is minus infinity.
  template <int kQuads>
  __device__ void read(int first, int spacing, Values<kQuads>& values) const {
    values.edge = first < edges_ ? static_cast<float>(x_[edge_column(first)]) : -INFINITY;
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const int quad = first + q * spacing;
      values.quads[q] = load_quad(x_ + head_ + min(quad, quads_ - 1) * kQuad);
      if (quad >= quads_) values.quads[q] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    }
  }

  template <int kQuads>
  __device__ void write(int first, int spacing, const Values<kQuads>& values) const {
    if (first < edges_) y_[edge_column(first)] = static_cast<Element>(values.edge);
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const int quad = first + q * spacing;
      if (quad < quads_) store_quad(y_ + head_ + quad * kQuad, values.quads[q]);
    }
  }

 private:
  __device__ int edge_column(int edge) const {
    return edge < head_ ? edge : edge + quads_ * kQuad;
  }

  const Element* x_;
  Element* y_;
  int head_;  // The elements before the first aligned quad.
  int quads_;
  int edges_;
};

// An exact one would take longer than moving a float16, which cannot show the difference.
template <class Element>
__device__ float exp_for(float x) {
  return std::is_same_v<Element, __half> ? quick_exp2(x * kLog2E) : std::exp(x);
}

__device__ float largest_among(int lanes, float value) {
  return across_lanes(value, lanes, [](float a, float b) { return fmaxf(a, b); });
}

__device__ float sum_among(int lanes, float value) {
  return across_lanes(value, lanes, [](float a, float b) { return a + b; });
}

// Some lanes of a warp keep a row in their registers.
template <class Element, int kQuads>
__global__ void __launch_bounds__(kShortRowThreads, kShortSoftmaxBlocks)
    softmax_short_rows(const __grid_constant__ RowParams p) {
  const int lanes = p.lanes.value;
  const int lane = threadIdx.x & (lanes - 1);
  const int64_t wanted = thread_index() >> p.lanes.shift;
  const int64_t index = min(wanted, p.rows.count - 1);
  const auto& strides = p.rows.axes[0].strides;
  const Row row(&element<Element>(p.x, index * strides[0]),
                &element<Element>(p.y, index * strides[1]), p.length);
  await_inputs();

  Values<kQuads> values;
  row.read(lane, lanes, values);
  const float largest = largest_among(lanes, values.largest());
  values.map([&](float value) { return exp_for<Element>(value - largest); });
  const float factor = __fdividef(1, sum_among(lanes, values.sum()));
  values.map([&](float value) { return value * factor; });
  if (index == wanted) row.write(lane, lanes, values);
}

// The sum of exp(value - largest) over some values.
struct ShiftedSum {
  // Minus infinity less itself would be NaN, though a later value may be finite.
  __device__ float shift() const { return largest == -INFINITY ? 0 : largest; }

  __device__ void raise(float top) {
    const float before = largest;
    largest = fmaxf(largest, top);
    sum *= std::exp(before - shift());
  }

  __device__ void merge_across_warp() {
    raise(largest_among(kWarpSize, largest));
    sum = sum_among(kWarpSize, sum);
  }

  float largest;
  float sum;
};

__device__ ShiftedSum across_block(ShiftedSum own) {
  __shared__ ShiftedSum warps[kMostRowThreads / kWarpSize];
  own.merge_across_warp();
  if (lane_index() == 0) warps[warp_index()] = own;
  __syncthreads();
  own = lane_index() < blockDim.x / kWarpSize ? warps[lane_index()] : ShiftedSum{-INFINITY, 0};
  own.merge_across_warp();
  return own;
}

// A block finds the largest value and the sum together, and reads its row again from the cache.
template <class Element>
__global__ void __launch_bounds__(kMostRowThreads, 2)
    softmax_long_rows(const __grid_constant__ RowParams p) {
  const Offsets at = p.rows.offsets(blockIdx.x);
  const Row row(&element<Element>(p.x, at[0]), &element<Element>(p.y, at[1]), p.length);
  const int run = kLongRowQuadsInFlight * blockDim.x;
  Values<kLongRowQuadsInFlight> values;
  ShiftedSum own{-INFINITY, 0};
  await_inputs();
  int first = threadIdx.x;
#pragma unroll 1
  for (; first < row.quads(); first += run) {
    row.prefetch_quad(first - threadIdx.x + run + threadIdx.x * kLongRowQuadsInFlight);
    row.read(first, blockDim.x, values);
    own.raise(values.largest());
    values.map([&](float value) { return quick_exp2((value - own.shift()) * kLog2E); });
    own.sum += values.sum();
  }

  const ShiftedSum all = across_block(own);
  const float factor = p.logarithm ? std::log(all.sum) : 1 / all.sum;
  // Backwards, since the end is the likeliest to be cached.
#pragma unroll 1
  for (first -= run; first >= 0; first -= run) {
    row.read(first, blockDim.x, values);
    if (p.logarithm) {
      values.map([&](float value) { return value - all.largest - factor; });
    } else {
      values.map([&](float value) { return exp_for<Element>(value - all.largest) * factor; });
    }
    row.write(first, blockDim.x, values);
  }
}

template <class Pick>
Kernel for_float_type(tenon_dtype dtype, Pick pick) {
  if (dtype == TENON_FLOAT16) return pick(__half{});
  return dtype == TENON_FLOAT32 ? pick(float{}) : pick(__nv_bfloat16{});
}

}  // namespace

Kernel short_softmax_kernel(tenon_dtype dtype, int quads_per_lane) {
  return for_float_type(dtype, [&](auto type) {
    using Element = decltype(type);
    if (quads_per_lane <= 2) return address_of(softmax_short_rows<Element, 2>);
    if (quads_per_lane <= 4) return address_of(softmax_short_rows<Element, 4>);
    if (quads_per_lane <= 6) return address_of(softmax_short_rows<Element, 6>);
    return address_of(softmax_short_rows<Element, kMostQuadsPerLane>);
  });
}

Kernel long_softmax_kernel(tenon_dtype dtype) {
  return for_float_type(dtype,
                        [](auto type) { return address_of(softmax_long_rows<decltype(type)>); });
}

}  // namespace tenon::cuda
