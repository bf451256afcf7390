// One GPU, and the state that its streams and executables share. It is never destroyed.
#pragma once

#include <memory>

#include <tenon/plugin.h>

#include "backends/cuda_plugin/runtime/context.hpp"
#include "backends/cuda_plugin/runtime/deferred.hpp"
#include "backends/cuda_plugin/runtime/jit.hpp"
#include "backends/cuda_plugin/runtime/launcher.hpp"
#include "backends/cuda_plugin/runtime/memory_pool.hpp"
#include "backends/cuda_plugin/runtime/pinned_pool.hpp"

namespace tenon::cuda {

class Device {
 public:
  static std::unique_ptr<Device> open(const tenon_host& host, int index,
                                      tenon_device_properties& properties);

  // The context must be current.
  Device(const tenon_host& host, CUdevice handle, std::shared_ptr<Context> context);

  Context& context() { return *context_; }
  Launcher& launcher() { return launcher_; }
  Jit& jit() { return jit_; }
  Deferred& deferred() { return deferred_; }
  MemoryPool& memory() { return memory_; }
  PinnedPool& pinned() { return pinned_; }

  // Makes a clear fault record that is its own target.
  std::shared_ptr<Fault> create_fault();

 private:
  std::shared_ptr<Context> context_;
  Launcher launcher_;
  Jit jit_;
  Deferred deferred_;
  MemoryPool memory_;
  PinnedPool pinned_;
};

}  // namespace tenon::cuda
