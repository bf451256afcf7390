// One thread's share of an elementwise program's elements, and how it loads and stores them.
#pragma once

#include "backends/cuda_plugin/kernels/elementwise.hpp"
#include "backends/cuda_plugin/kernels/quads.cuh"

namespace tenon::cuda {

// Calls `use` with a value of the stored type, which widens to T. A bool is stored as a byte.
template <class T, class Use>
__device__ void with_stored_type(tenon_dtype dtype, Use use) {
  if (dtype == TENON_BOOL || dtype == TENON_UINT8) return use(std::uint8_t{});
  if constexpr (std::is_same_v<T, float>) {
    with_float_type(dtype, use);
  } else if constexpr (std::is_same_v<T, double>) {
    use(double{});
  } else {
    switch (dtype) {
      case TENON_INT8: return use(std::int8_t{});
      case TENON_INT16: return use(std::int16_t{});
      case TENON_INT32: return use(std::int32_t{});
      case TENON_UINT16: return use(std::uint16_t{});
      case TENON_UINT32: return use(uint32_t{});
      default: return use(int64_t{});
    }
  }
}

template <class T, int kQuads>
class ElementShare {
 public:
  static constexpr int kSize = kQuads * kQuad;

  struct Values {
    __device__ T& operator[](int i) { return quads[i / kQuad][i % kQuad]; }
    __device__ T operator[](int i) const { return quads[i / kQuad][i % kQuad]; }

    Quad<T> quads[kQuads];
  };

  __device__ explicit ElementShare(const ElementwiseParams& params) : p_(params) {
    if (thread_index() >= p_.threads.count) return;
    const auto& lanes = p_.threads.axes[p_.threads.rank - 1].size;
    const int64_t column = lanes.divide(thread_index()).remainder * p_.run_size;
    count_ = p_.whole_turns * p_.run_size + count_before(p_.last_turn_size, column, p_.run_size);
  }

  __device__ bool is_empty() const { return count_ == 0; }

  // Values that the thread lacks are zeros.
  __device__ Values load(int operand) const {
    const Quads from = p_.operands[operand];
    const int64_t offset = p_.threads.offset(thread_index(), operand);
    Values values;
    with_stored_type<T>(from.dtype, [&](auto type) {
      const auto* const first = &element<decltype(type)>(from, offset);
      values = moves_quads(from) ? load_quads(first) : load_each(first, Strides(p_, from));
    });
    return values;
  }

  __device__ void store(int operand, const Values& values) const {
    const Quads to = p_.operands[operand];
    const int64_t offset = p_.threads.offset(thread_index(), operand);
    with_stored_type<T>(to.dtype, [&](auto type) {
      auto* next = &element<decltype(type)>(to, offset);
      if (moves_quads(to)) {
#pragma unroll
        for (int q = 0; q < kQuads; ++q, next += p_.turn_size) {
          if (q * kQuad < count_) write_quad(next, values.quads[q]);
        }
      } else {
        const Strides strides(p_, to);
#pragma unroll
        for (int i = 0; i < kSize; next += strides.before(++i)) {
          if (i < count_) *next = static_cast<decltype(type)>(values[i]);
        }
      }
    });
  }

 private:
  // Between a thread's successive elements of one operand.
  struct Strides {
    __device__ Strides(const ElementwiseParams& p, const Quads& operand)
        : within_quad((p.run_size == kQuad ? 1 : p.turn_size) * operand.step),
          between_quads((p.turn_size - (p.run_size - 1)) * operand.step) {}

    __device__ int64_t before(int i) const { return i % kQuad == 0 ? between_quads : within_quad; }

    int64_t within_quad, between_quads;
  };

  template <class Element>
  struct alignas(kQuad * sizeof(Element)) Run {
    Element elements[kQuad];
  };

  // These two convert nothing until all is fetched, so that the loads overlap.
  template <class Element>
  __device__ Values load_quads(const Element* next) const {
    // Whole words, because the compiler would unpack narrower elements straight after each load.
    struct alignas(Run<Element>) Bits {
      uint32_t words[sizeof(Run<Element>) / sizeof(uint32_t)];
    };
    Bits fetched[kQuads] = {};
#pragma unroll
    for (int q = 0; q < kQuads; ++q, next += p_.turn_size) {
      if (q * kQuad < count_) fetched[q] = *reinterpret_cast<const Bits*>(next);
    }
    Values values;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      values[i] = T(detail::bit_cast<Run<Element>>(fetched[i / kQuad]).elements[i % kQuad]);
    }
    return values;
  }

  template <class Element>
  __device__ Values load_each(const Element* next, Strides strides) const {
    Element fetched[kSize] = {};
#pragma unroll
    for (int i = 0; i < kSize; next += strides.before(++i)) {
      if (i < count_) fetched[i] = *next;
    }
    Values values;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      values[i] = T(fetched[i]);
    }
    return values;
  }

  template <class Element>
  __device__ static void write_quad(Element* first, const Quad<T>& quad) {
    if constexpr (std::is_same_v<T, float> && !std::is_integral_v<Element>) {
      store_quad(first, quad);
    } else {
      const auto& [a, b, c, d] = quad.values;
      *reinterpret_cast<Run<Element>*>(first) = {Element(a), Element(b), Element(c), Element(d)};
    }
  }

  __device__ bool moves_quads(const Quads& operand) const {
    return operand.is_vector && p_.run_size == kQuad && count_ % kQuad == 0;
  }

  const ElementwiseParams& p_;
  int count_ = 0;
};

}  // namespace tenon::cuda
