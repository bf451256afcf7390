// One thread's share of the elements in the quad interpreter, and how it loads and stores them.
#pragma once

#include "backends/cuda_plugin/kernels/elementwise/elementwise.hpp"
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
struct ThreadValues {
  __device__ T& operator[](int i) { return quads[i / kQuad][i % kQuad]; }
  __device__ T operator[](int i) const { return quads[i / kQuad][i % kQuad]; }

  Quad<T> quads[kQuads];
};

template <class T, int kQuads>
class ElementShare {
 public:
  static constexpr int kSize = kQuads * kQuad;
  using Values = ThreadValues<T, kQuads>;

  __device__ explicit ElementShare(const QuadInterpreterParams& params)
      : p_(params),
        spacing_(p_.is_interleaved ? kWarpSize : 1),
        first_((thread_index() - lane_index()) * kSize +
               lane_index() * (p_.is_interleaved ? 1 : kQuad)),
        has_quads_(!p_.is_interleaved && has(kSize - 1)) {}

  __device__ bool is_empty() const { return !has(0); }

  // Loads the thread's elements of an operand. Those past the end become zeros.
  __device__ void load(int operand, Values& values) const {
    const FlatOperand& from = p_.operands[operand];
    if (has_quads_ && from.access != FlatOperand::Access::kEach) {
      const Places<kQuads> places = locate<kQuads>(from);
      with_stored_type<T>(from.dtype, [&](auto type) {
        const auto* const data = &element<decltype(type)>(from, 0);
        look_ahead(from, data);
        if (from.access == FlatOperand::Access::kQuads) return load_quads(data, places, values);
        load_each(data, places, values);
      });
    } else {
      const Places<kSize> places = locate<kSize>(from);
      with_stored_type<T>(from.dtype, [&](auto type) {
        load_each(&element<decltype(type)>(from, 0), places, values);
      });
    }
  }

  __device__ void store(int operand, const Values& values) const {
    const FlatOperand& to = p_.operands[operand];
    if (has_quads_) {
      const Places<kQuads> places = locate<kQuads>(to);
      with_stored_type<T>(to.dtype, [&](auto type) {
#pragma unroll
        for (int q = 0; q < kQuads; ++q) {
          write_quad(&element<decltype(type)>(to, places[q]), values.quads[q]);
        }
      });
    } else {
      const Places<kSize> places = locate<kSize>(to);
      with_stored_type<T>(to.dtype, [&](auto type) {
        using Element = decltype(type);
#pragma unroll
        for (int i = 0; i < kSize; ++i) {
          if (has(i)) element<Element>(to, places[i]) = static_cast<Element>(values[i]);
        }
      });
    }
  }

 private:
  // The offsets of the thread's quads, or of all its elements.
  template <int kCount>
  struct Places {
    __device__ int operator[](int i) const { return static_cast<int>(offsets[i]); }

    uint32_t offsets[kCount];
  };

  template <class Element>
  struct alignas(kQuad * sizeof(Element)) Run {
    Element elements[kQuad];
  };

  // The row-major number of the thread's element i.
  __device__ int number(int i) const {
    return first_ + i / kQuad * kQuad * kWarpSize + i % kQuad * spacing_;
  }

  __device__ bool has(int i) const {
    return number(i) < p_.count;
  }

  template <int kCount>
  __device__ Places<kCount> locate(const FlatOperand& operand) const {
    constexpr int kElementsPerPlace = kSize / kCount;
    Places<kCount> places;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      places.offsets[i] = number(i * kElementsPerPlace) * operand.step;
    }
#pragma unroll 1
    for (int j = 0; j < operand.jump_count; ++j) {
      const auto [period, distance] = operand.jumps[j];
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        places.offsets[i] += period.divide(number(i * kElementsPerPlace)).quotient * distance;
      }
    }
    return places;
  }

  // Prefetches a dense 16-bit operand, whose loads are too small to keep memory busy by themselves.
  template <class Element>
  __device__ void look_ahead(const FlatOperand& from, const Element* data) const {
    if (sizeof(Element) != 2 || kQuads == 1 || from.step != 1 || from.jump_count != 0) return;
    const int own = thread_index() * kSize;
    if (own < p_.count - p_.lead) prefetch(data + own + p_.lead);
  }

  // load_quads and load_each convert nothing until all is fetched, so that the loads overlap.
  template <class Element>
  __device__ static void load_quads(const Element* data, const Places<kQuads>& places,
                                    Values& values) {
    // Whole words, because the compiler would unpack narrower elements straight after each load.
    struct alignas(Run<Element>) Bits {
      uint32_t words[sizeof(Run<Element>) / sizeof(uint32_t)];
    };
    Bits fetched[kQuads];
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      fetched[q] = *reinterpret_cast<const Bits*>(data + places[q]);
    }
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      values[i] = T(detail::bit_cast<Run<Element>>(fetched[i / kQuad]).elements[i % kQuad]);
    }
  }

  template <class Element, int kCount>
  __device__ void load_each(const Element* data, const Places<kCount>& places,
                            Values& values) const {
    constexpr int kElementsPerPlace = kSize / kCount;
    Element fetched[kCount] = {};
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (has(i * kElementsPerPlace)) fetched[i] = data[places[i]];
    }
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      values[i] = T(fetched[i / kElementsPerPlace]);
    }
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

  const QuadInterpreterParams& p_;
  int spacing_;  // The difference in number between neighbouring elements of a quad.
  int first_;
  bool has_quads_;  // Whether all the thread's quads are whole, and made of neighbours.
};

}  // namespace tenon::cuda
