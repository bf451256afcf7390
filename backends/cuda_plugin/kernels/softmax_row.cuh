// What the kernels for the softmax of rows with a step of 1 have in common.
#pragma once

#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/row_cut.cuh"

namespace tenon::cuda {

// kQuads quads of a row, some way apart, and perhaps an element of its edges.
template <int kQuads>
struct RowValues {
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
class SoftmaxRow {
 public:
  __device__ SoftmaxRow(const Element* x, Element* y, int length)
      : x_(x), y_(y), cut_(address_in_elements(x), length) {}

  __device__ int quads() const { return cut_.quads; }

  __device__ void prefetch_quad(int quad) const {
    if (quad < quads()) prefetch(x_ + cut_.quad_column(quad));
  }

  // What the row lacks is minus infinity.
  __device__ float read_edge(int edge) const {
    return edge < cut_.edges ? static_cast<float>(x_[cut_.edge_column(edge)]) : -INFINITY;
  }

  template <int kQuads>
  __device__ void read(int first, int spacing, RowValues<kQuads>& values) const {
    values.edge = read_edge(first);
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const int quad = first + q * spacing;
      values.quads[q] = load_quad(x_ + cut_.quad_column(min(quad, quads() - 1)));
      if (quad >= quads()) values.quads[q] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    }
  }

  template <int kQuads>
  __device__ void write(int first, int spacing, const RowValues<kQuads>& values) const {
    if (first < cut_.edges) y_[cut_.edge_column(first)] = static_cast<Element>(values.edge);
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const int quad = first + q * spacing;
      if (quad < quads()) store_quad(y_ + cut_.quad_column(quad), values.quads[q]);
    }
  }

 private:
  const Element* x_;
  Element* y_;
  RowCut cut_;
};

// An exact one would take longer than moving a float16, which cannot show the difference.
template <class Element>
__device__ float exp_for(float x) {
  return std::is_same_v<Element, __half> ? quick_exp2(x * kLog2E) : std::exp(x);
}

__device__ inline float largest_among(int lanes, float value) {
  return across_lanes(value, lanes, [](float a, float b) { return fmaxf(a, b); });
}

template <class Pick>
Kernel for_float_type(tenon_dtype dtype, Pick pick) {
  if (dtype == TENON_FLOAT16) return pick(__half{});
  return dtype == TENON_FLOAT32 ? pick(float{}) : pick(__nv_bfloat16{});
}

}  // namespace tenon::cuda
