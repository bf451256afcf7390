// The processors that the process may use, for the threads that a backend starts.
#pragma once

#include <sched.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace tenon::backend {

// The kernel refuses a mask with fewer bits than the host has possible processors, and a cpu_set_t
// has 1,024. This has 65,536, eight times what Linux supports, and needs no allocation.
using AffinityMask = std::array<cpu_set_t, 64>;

// The affinity mask of the main thread, since the program may have pinned the others.
inline bool get_process_affinity(AffinityMask& allowed) {
  return sched_getaffinity(getpid(), sizeof allowed, allowed.data()) == 0;
}

inline std::int64_t affinity_count() {
  AffinityMask allowed{};
  if (!get_process_affinity(allowed)) return sysconf(_SC_NPROCESSORS_ONLN);
  return CPU_COUNT_S(sizeof allowed, allowed.data());
}

// A new thread inherits the affinity of the one that made it. This gives it that of the process.
inline void unpin_this_thread() {
  AffinityMask allowed{};
  if (get_process_affinity(allowed)) sched_setaffinity(0, sizeof allowed, allowed.data());
}

}  // namespace tenon::backend
