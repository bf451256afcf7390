// Device memory, allocated and freed in stream order from a pool that the host does not share.
#pragma once

#include <cstdint>

#include "backends/cuda_plugin/runtime/deferred.hpp"

namespace tenon::cuda {

class MemoryPool {
 public:
  MemoryPool(CUdevice device, Deferred& deferred);

  void* allocate(CUstream stream, std::uint64_t bytes);
  void deallocate(CUstream stream, void* data);
  std::uint64_t reserved() const;
  void trim();

 private:
  // Whether the pool can be used: not on a GPU without pools, nor during a capture, whose graph
  // would own the allocation.
  bool serves(CUstream stream) const { return pool_ != nullptr && !is_capturing(stream); }

  [[noreturn]] void fail(std::uint64_t bytes) const;

  CUmemoryPool pool_ = nullptr;
  std::size_t capacity_ = 0;
  Deferred& deferred_;
};

}  // namespace tenon::cuda
