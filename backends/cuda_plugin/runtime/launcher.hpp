// Loads kernels into the current context, and puts commands on streams and into graphs.
#pragma once

#include <mutex>
#include <span>
#include <unordered_map>

#include "backends/cuda_plugin/kernels/command_list.hpp"
#include "backends/cuda_plugin/kernels/fault.hpp"
#include "backends/cuda_plugin/runtime/driver.hpp"

namespace tenon::cuda {

// kProgrammatic allows programmatic dependent launch: the kernel may start while the one before it
// is still running. See grid_dependency_sync.
enum class LaunchMode { kSerial, kProgrammatic };

class Launcher {
 public:
  // Throws if the plugin has no code that the GPU can run.
  explicit Launcher(CUdevice device);

  const GpuInfo& gpu() const { return gpu_; }

  // Loads the commands' kernels now. Loading is otherwise lazy, and must not happen inside a
  // capture.
  void load(std::span<const Command> commands);

  // Issues one command of the list. Kernels report indices that are out of range to `fault`.
  void issue(const CommandList& commands, const Command& command, CUstream stream, Fault* fault,
             LaunchMode mode);
  // Issues a part of the list. `mode` is for the kernels that follow another of the part. What came
  // before may be the host program's, or may make the constants that a kernel fetches early.
  void issue(const CommandList& commands, std::span<const Command> part, CUstream stream,
             Fault* fault, LaunchMode mode);

  // Adds a kernel command to a graph. It can be programmatic only after one kernel that can
  // overlap.
  CUgraphNode add_node(CUgraph graph, std::span<const CUgraphNode> after,
                       const CommandList& commands, const Command& command, Fault* fault,
                       LaunchMode mode);

  // Makes a graph's kernel node run this kernel command, whose cluster size it must have already.
  void set_node(CUgraphExec graph, CUgraphNode node, const CommandList& commands,
                const Command& command, Fault* fault);

 private:
  struct Call {
    CUfunction function;
    const Launch& launch;
    const void* params;
  };

  CUfunction function(Kernel kernel);
  // The command's generated kernel if that is compiled, and otherwise its own.
  Call choose(const CommandList& commands, const Command& command);
  bool starts_early(const Command& command, LaunchMode mode) const;

  GpuInfo gpu_{};
  bool has_programmatic_launch_ = false;
  std::mutex mutex_;
  std::unordered_map<Kernel, CUfunction> functions_;
};

}  // namespace tenon::cuda
