// Peeling for alignment: wherever a dense row starts, most of it is aligned quads. The few elements
// before and after those are its edges.
#pragma once

#include "backends/cuda_plugin/kernels/device.cuh"

namespace tenon::cuda {

struct RowCut {
  // `start` is the row's address, counted in elements.
  __device__ RowCut(uint64_t start, int length)
      : head(-start % kQuad),
        quads(static_cast<unsigned>(length - head) / kQuad),
        edges(length - quads * kQuad) {}

  __device__ int quad_column(int quad) const { return head + quad * kQuad; }
  __device__ int edge_column(int edge) const { return edge < head ? edge : edge + quads * kQuad; }

  int head;  // The elements before the first quad.
  int quads;
  int edges;
};

template <class Element>
__device__ uint64_t address_in_elements(const Element* element) {
  return reinterpret_cast<std::uintptr_t>(element) / sizeof(Element);
}

}  // namespace tenon::cuda
