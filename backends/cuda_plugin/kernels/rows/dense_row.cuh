// A thread's values of a row of floats with a step of 1, wherever that starts.
#pragma once

#include "backends/cuda_plugin/kernels/quads.cuh"
#include "backends/cuda_plugin/kernels/row_cut.cuh"

namespace tenon::cuda {

// kQuads quads of a row, some way apart, and perhaps an element of its edges.
template <int kQuads>
struct RowValues {
  // The largest of the values, ignoring NaN.
  __device__ float largest() const {
    float top = edge;
#pragma unroll
    for (const Quad<float>& quad : quads) {
      top = fmaxf(top, fmaxf(fmaxf(quad[0], quad[1]), fmaxf(quad[2], quad[3])));
    }
    return top;
  }

  template <class Term>
  __device__ float sum(Term term) const {
    float total = term(edge);
#pragma unroll
    for (const Quad<float>& quad : quads) {
      total += (term(quad[0]) + term(quad[1])) + (term(quad[2]) + term(quad[3]));
    }
    return total;
  }

  __device__ float sum() const {
    return sum([](float value) { return value; });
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
struct RowPlace {
  __device__ int quad(int q) const { return first + q * spacing; }

  int first, spacing;
};

template <class Element>
class DenseRow {
 public:
  __device__ DenseRow(const Element* x, int length) : x_(x), cut_(address_in_elements(x), length) {}

  __device__ int quads() const { return cut_.quads; }

  __device__ void prefetch_quad(int quad) const {
    if (quad < quads()) prefetch(x_ + cut_.quad_column(quad));
  }

  // Reads one edge element, or minus infinity if the row has fewer.
  __device__ float read_edge(int edge) const {
    return edge < cut_.edges ? static_cast<float>(x_[cut_.edge_column(edge)]) : -INFINITY;
  }

  template <int kQuads>
  __device__ void read(RowPlace place, RowValues<kQuads>& values) const {
    values.edge = read_edge(place.first);
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      values.quads[q] = load_quad(x_ + nearest_column(place.quad(q)));
      if (place.quad(q) >= quads()) values.quads[q] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    }
  }

  // Sums term(value) over those of the thread's values that lie within the row.
  template <int kQuads, class Term>
  __device__ float sum(RowPlace place, const RowValues<kQuads>& values, Term term) const {
    float total = place.first < cut_.edges ? term(values.edge) : 0;
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const Quad<float>& quad = values.quads[q];
      const float part = (term(quad[0]) + term(quad[1])) + (term(quad[2]) + term(quad[3]));
      if (place.quad(q) < quads()) total += part;
    }
    return total;
  }

  // Sets each value to function(itself, its match in another row).
  template <int kQuads, class Other, class Function>
  __device__ void combine(RowPlace place, RowValues<kQuads>& values, const Other* other,
                          Function function) const {
    const auto with = [&](auto read_quad) {
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        const Quad<float> others = read_quad(other + nearest_column(place.quad(q)));
#pragma unroll
        for (int i = 0; i < kQuad; ++i) {
          values.quads[q][i] = function(values.quads[q][i], others[i]);
        }
      }
    };
    if (place.first < cut_.edges) {
      values.edge = function(values.edge, other[cut_.edge_column(place.first)]);
    }
    if (address_in_elements(other + cut_.head) % kQuad == 0) {
      with([](const Other* first) { return load_quad(first); });
    } else {
      with([](const Other* first) { return Quad<float>{first[0], first[1], first[2], first[3]}; });
    }
  }

  // Writes the values to y, which must start as far from an aligned quad as this row.
  template <int kQuads, class Result>
  __device__ void write(RowPlace place, const RowValues<kQuads>& values, Result* y) const {
    if (place.first < cut_.edges) y[cut_.edge_column(place.first)] = Result(values.edge);
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      if (place.quad(q) < quads()) store_quad(y + cut_.quad_column(place.quad(q)), values.quads[q]);
    }
  }

 private:
  __device__ int nearest_column(int quad) const {
    return cut_.quad_column(min(quad, quads() - 1));
  }

  const Element* x_;
  RowCut cut_;
};

}  // namespace tenon::cuda
