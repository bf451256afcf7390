// A list of nodes, ready to launch. It is an instantiated CUDA graph or, if transient, just the
// commands. Every call needs the context to be current.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "backends/cuda_plugin/runtime/control_flow.hpp"
#include "backends/cuda_plugin/runtime/recording.hpp"
#include "backends/cuda_plugin/runtime/stream.hpp"
#include "backends/cuda_plugin/runtime/transient.hpp"

namespace tenon::cuda {

class Executable {
 public:
  Executable(Device& device, Nodes nodes, std::uint64_t flags);
  ~Executable();
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  Device& device() const { return device_; }

  void update(Nodes nodes, std::uint64_t flags);
  void launch(Stream& stream);

 private:
  void update_graph(Nodes nodes);
  void update_control_flow(Nodes nodes);
  void launch_graph(Stream& stream);
  void adopt_compiled_kernels();

  Device& device_;
  TransientLaunches transient_;
  // The graph was built from one of these two. A transient executable has neither.
  std::optional<Recording> recording_;
  std::unique_ptr<ControlFlow> control_flow_;
  Owned<CUevent> last_launch_;
  std::shared_ptr<Fault> last_stream_;  // A stream is known by its record, which is never reused.

  // The graph's kernels are fixed on this record, whose target is that of the current stream.
  std::shared_ptr<Fault> fault_;
  std::shared_ptr<Fault> fault_target_;
  std::shared_ptr<Fault> inner_fault_;  // See ControlFlow.

  Owned<CUgraphExec> graph_;

  // The commands whose generated kernels the graph may lack. While there are any, what it was
  // instantiated from is kept, since the driver knows its nodes by those.
  std::vector<std::size_t> awaiting_;
  BuiltGraph source_;
};

}  // namespace tenon::cuda
