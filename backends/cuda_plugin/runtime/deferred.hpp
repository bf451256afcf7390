// Keeps resources alive while the GPU may still use them, without waiting for it.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backends/cuda_plugin/runtime/driver.hpp"

namespace tenon::cuda {

class Deferred {
 public:
  using Resource = std::shared_ptr<void>;

  // Keeps the resource until the event has happened.
  void keep_until(Owned<CUevent> event, Resource resource);

  // Keeps the resource until the work now in the stream is done or, if the stream is capturing, as
  // long as its graph lives.
  void keep_for(CUstream stream, Resource resource);

  // Drops whatever is no longer in use.
  void collect();

 private:
  struct Entry {
    Owned<CUevent> event;  // Null if there is nothing to wait for.
    Resource resource;
  };

  void keep_for_graph(CUstream stream, Resource resource);

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace tenon::cuda
