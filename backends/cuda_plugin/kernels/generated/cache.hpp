// A device's generated kernels, as the emitters see them. runtime/jit.hpp compiles them.
#pragma once

#include <cuda.h>

#include <atomic>
#include <memory>

#include "backends/cuda_plugin/kernels/generated/spec.hpp"

namespace tenon::cuda {

struct GeneratedKernel {
  enum class State { kUncompiled, kQueued, kCompiling, kCompiled, kFailed };

  explicit GeneratedKernel(const KernelSpec& spec) : spec(spec) {}

  bool is_compiled() const { return state == State::kCompiled; }

  const KernelSpec spec;
  std::atomic<State> state{State::kUncompiled};
  std::atomic<int> launches{0};   // Of the precompiled kernels that have stood in for it.
  CUfunction function = nullptr;  // Set before the state becomes kCompiled.
};

class KernelCache {
 public:
  // The kernel, which may not be compiled yet. Null if it never will be.
  virtual std::shared_ptr<GeneratedKernel> find(const KernelSpec& spec) = 0;

 protected:
  ~KernelCache() = default;
};

}  // namespace tenon::cuda
