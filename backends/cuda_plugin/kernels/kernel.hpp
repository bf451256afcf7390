// The few things that host and device code both say about any kernel.
#pragma once

#include <cstdint>

#include <tenon/plugin.h>
#include <tenon/half.hpp>

namespace tenon::cuda {

// The host address of a __global__ function. It takes one struct of parameters and, if it checks
// indices, a Fault*. Its grid and its blocks have one dimension.
using Kernel = const void*;

template <class... Params>
Kernel address_of(void (*kernel)(Params...)) {
  return reinterpret_cast<Kernel>(kernel);
}

inline constexpr int kAmpere = 80;
inline constexpr int kHopper = 90;

inline constexpr int kWarpSize = 32;
inline constexpr int kBlockSize = 256;        // Of kernels that have no reason for another.
inline constexpr int kChunkBytes = 16;        // The widest load or store.
inline constexpr int kMostClusterBlocks = 8;  // That CUDA calls portable.

template <class T, class U>
TENON_HOST_DEVICE constexpr T divide_up(T value, U divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T, class U>
TENON_HOST_DEVICE constexpr T round_up(T value, U multiple) {
  return divide_up(value, multiple) * multiple;
}

inline int size_of(tenon_dtype dtype) {
  return static_cast<int>(tenon_dtype_size(dtype));
}

inline bool is_aligned(const void* data, std::int64_t bytes) {
  return reinterpret_cast<std::uintptr_t>(data) % bytes == 0;
}

// Elements whose type is known only at run time. `data` is null for an operand that is left out.
struct Elements {
  void* data;
  tenon_dtype dtype;
};

inline Elements elements_of(const tenon_operand& operand) {
  return {operand.dtype == TENON_DTYPE_NONE ? nullptr : operand.data, operand.dtype};
}

// Kernels move elements in quads: up to four neighbours along one dimension.
inline constexpr int kQuad = 4;
inline constexpr int kMostEdges = 2 * (kQuad - 1);  // Elements of a row outside its aligned quads.

struct Quads : Elements {
  bool is_vector;     // Every whole quad is one aligned access.
  std::int64_t step;  // From one element of a quad to the next.
};

}  // namespace tenon::cuda
