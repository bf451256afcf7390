// Page-locked host memory. Freed blocks are kept, since the driver takes long to make one and
// waits for the whole GPU to free one.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <unordered_map>

namespace tenon::cuda {

class PinnedPool {
 public:
  // Allocates host memory that kernels can use at the same address.
  void* allocate(std::uint64_t bytes);
  void deallocate(void* data);
  void trim();

 private:
  void* reuse(std::uint64_t bytes);

  std::mutex mutex_;
  std::unordered_map<void*, std::uint64_t> used_;
  std::multimap<std::uint64_t, void*> spare_;
  std::uint64_t spare_bytes_ = 0;
};

}  // namespace tenon::cuda
