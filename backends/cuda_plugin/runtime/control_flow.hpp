// A list of nodes that has loops or branches, and its graph of conditional nodes.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "backends/cuda_plugin/runtime/graph_chain.hpp"
#include "backends/cuda_plugin/runtime/recording.hpp"
#include "backends/cuda_plugin/runtime/stream.hpp"

namespace tenon::cuda {

bool has_conditionals(Nodes nodes);

class ControlFlow {
 public:
  // The kernels report bad indices to `inner_fault`, which ends the loops, and the last one passes
  // that on. With the stream's own record, a fault of earlier work would end them too.
  // Throws if a body has work that a conditional node cannot hold.
  ControlFlow(Device& device, Nodes nodes, std::shared_ptr<Fault> inner_fault);

  // The graph reports indices that are out of range to `fault`. It has the generated kernels that
  // are compiled by now. A refusal by the driver has the status TENON_ERROR_UNSUPPORTED.
  Owned<CUgraphExec> instantiate(Fault* fault) const;

  // Adds the work to the graph that the host program is capturing.
  void issue_into_capture(Stream& stream) const;

  // Counts a launch for each generated kernel that is still to come. True, once, when a new graph
  // would have them all.
  bool note_launch();

 private:
  struct Conditional;
  using Sequence = std::vector<std::variant<Recording, Conditional>>;
  struct Conditional {
    const bool* predicate;
    tenon_conditional_mode mode;
    Sequence body;
  };

  Sequence record(const GpuInfo& gpu, Nodes nodes);
  Conditional record_conditional(GpuInfo gpu, const tenon_node& node);

  void add_all(GraphChain& chain, Fault* fault) const;
  // `closing` has one kernel to follow the work, or none. It is given `closing_fault`.
  void add(GraphChain& chain, const Sequence& sequence, const CommandList& closing,
           Fault* closing_fault) const;
  void add(GraphChain& chain, const Recording* recording, const CommandList& closing,
           Fault* closing_fault) const;

  Device& device_;
  std::shared_ptr<Fault> inner_fault_;
  std::vector<std::shared_ptr<GeneratedKernel>> awaited_;
  Sequence outermost_;
};

}  // namespace tenon::cuda
