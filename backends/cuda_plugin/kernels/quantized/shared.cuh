// Plain loads and stores at the 32-bit addresses that cp.async and ldmatrix take.
#pragma once

#include <cstdint>

namespace tenon::cuda {

template <class T>
__device__ T& in_shared(std::uint32_t address) {
  return *static_cast<T*>(__cvta_shared_to_generic(address));
}

}  // namespace tenon::cuda
