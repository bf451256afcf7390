// The constants and types that host and device code share for every kernel.
#pragma once

#include <cstdint>

#include <tenon/plugin.h>
#include <tenon/half.hpp>

namespace tenon::cuda {

// Names a __global__ function, which takes one struct of parameters and, if it checks indices, a
// Fault*. Its grid and its blocks have one dimension.
//
// Host code gets one from a selector: a function that a header declares and a .cu file defines. For
// Windows the build turns each into a table (see ../tables). So it must be pure, take only ints,
// bools and enums below 16, accept any values, and choose alike for ints below 0 or above 256.
using Kernel = const void*;

template <class... Params>
Kernel address_of(void (*kernel)(Params...)) {
  return reinterpret_cast<Kernel>(kernel);
}

inline constexpr int kAmpere = 80;
inline constexpr int kHopper = 90;

inline constexpr int kWarpSize = 32;
inline constexpr int kBlockSize =
    256;  // Threads in a block, for kernels with no reason for another size.
inline constexpr int kChunkBytes = 16;        // A chunk is the widest load or store.
inline constexpr int kMostClusterBlocks = 8;  // The largest cluster size that CUDA calls portable.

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

// A quad is up to four neighbours along one dimension: the unit of vectorised loads and stores.
inline constexpr int kQuad = 4;
inline constexpr int kMostEdges = 2 * (kQuad - 1);  // Elements of a row outside its aligned quads.

// An operand that is accessed in quads.
struct Quads : Elements {
  bool is_vector;     // Every whole quad is one aligned access.
  std::int64_t step;  // The stride from one element of a quad to the next.
};

}  // namespace tenon::cuda
