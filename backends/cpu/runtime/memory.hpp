// Memory for tensors, aligned to a cache line.
#pragma once

#include <cstdint>

namespace tenon::cpu {

inline constexpr std::int64_t kCacheLine = 64;

// Asks for a line ahead of its use. It need not lie in any allocation.
[[gnu::always_inline]] inline void prefetch(const void* base, std::int64_t bytes_on) {
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(base) + bytes_on));
}

// The same, but only as far as the second-level cache.
[[gnu::always_inline]] inline void prefetch_far(const void* base, std::int64_t bytes_on) {
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(base) + bytes_on),
                     /*write=*/0, /*locality=*/2);
}

// Throws if there is not enough.
void* allocate(std::uint64_t bytes);

void deallocate(void* data);

// Has the C library give its free memory back to the system.
void trim();

}  // namespace tenon::cpu
