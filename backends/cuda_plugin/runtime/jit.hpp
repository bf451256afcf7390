// Has the driver compile one device's generated kernels, in the background, and keeps them.
//
// A compiled kernel is never unloaded, since any graph may hold it, even one that the host program
// has captured. Their number is bounded instead, and beyond it the precompiled kernels serve.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/generated/cache.hpp"
#include "backends/cuda_plugin/runtime/context.hpp"

namespace tenon::cuda {

// The values of TENON_CUDA_JIT. With kWait a kernel is compiled at its first use, by the caller, to
// whom a failure is an error.
enum class JitMode { kOff, kBackground, kWait };

class Jit final : public KernelCache {
 public:
  // Throws if TENON_CUDA_JIT has an unknown value.
  Jit(const tenon_host& host, Context& context, const GpuInfo& gpu);

  // The context must be current.
  std::shared_ptr<GeneratedKernel> find(const KernelSpec& spec) override;

  // Counts a launch of the kernel that stands in for this one, and queues one that has come often.
  void note_launch(const std::shared_ptr<GeneratedKernel>& kernel);
  // The same for each command that awaits its replacement.
  void note_launches(const CommandList& commands);

  // Compiles a kernel, or what the commands await, on this thread. A failure is only logged.
  void finish_compiling(GeneratedKernel& kernel);
  void finish_compiling(const CommandList& commands);

  // It grows just after a kernel is marked as compiled.
  int compiled_count() const { return compiled_count_; }

 private:
  std::shared_ptr<GeneratedKernel> find_or_add(const KernelSpec& spec);
  void compile(GeneratedKernel& kernel);
  void try_to_compile(GeneratedKernel& kernel) noexcept;
  void report_failure();

  const tenon_host host_;
  Context& context_;
  const int architecture_;
  const JitMode mode_;
  std::atomic<bool> is_available_;  // Cleared once the driver turns out not to compile at all.
  std::atomic<int> attempts_{0};
  std::atomic<int> compiled_count_{0};

  std::atomic<bool> has_failed_{false};
  std::atomic<bool> has_news_{false};  // Whether first_failure_ is set, and not yet logged.
  tenon_message first_failure_{};

  std::mutex mutex_;
  // Each key lies in its kernel's specification.
  std::unordered_map<std::string_view, std::shared_ptr<GeneratedKernel>> kernels_;
};

}  // namespace tenon::cuda
