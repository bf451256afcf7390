#include "backends/cuda_plugin/runtime/control_flow.hpp"

#include <algorithm>
#include <utility>

#include "backends/cuda_plugin/kernels/condition.hpp"
#include "backends/cuda_plugin/runtime/graphs.hpp"

namespace tenon::cuda {
namespace {

bool is_conditional(const tenon_node* node) {
  return node->kind == TENON_NODE_CONDITIONAL;
}

// A body may not touch pageable memory, and an extension may enqueue anything, such as a host
// function or an allocation.
bool is_foreign(const tenon_node* node) {
  return node->kind == TENON_NODE_TRANSFER || node->kind == TENON_NODE_CUSTOM;
}

bool is_settled(const std::shared_ptr<GeneratedKernel>& kernel) {
  return kernel->is_compiled() || kernel->state == GeneratedKernel::State::kFailed;
}

template <class Params>
CommandList on_one_thread(Kernel kernel, const Params& params) {
  CommandList commands;
  commands.add({kernel, 1, 1}, params);
  return commands;
}

}  // namespace

bool has_conditionals(Nodes nodes) {
  return std::ranges::any_of(nodes, is_conditional);
}

ControlFlow::ControlFlow(Device& device, Nodes nodes, std::shared_ptr<Fault> inner_fault)
    : device_(device),
      inner_fault_(std::move(inner_fault)),
      outermost_(record(device.launcher().gpu(), nodes)) {}

ControlFlow::Sequence ControlFlow::record(const GpuInfo& gpu, Nodes nodes) {
  Sequence sequence;
  for (std::size_t first = 0; first < nodes.size();) {
    if (is_conditional(nodes[first])) {
      sequence.emplace_back(record_conditional(gpu, *nodes[first++]));
      continue;
    }
    const std::size_t end =
        std::ranges::find_if(nodes.subspan(first), is_conditional) - nodes.begin();
    Recording recording(gpu, device_.jit(), nodes.first(end), first);
    const CommandList& commands = recording.commands();
    for (const std::size_t index : commands.awaiting())
      awaited_.push_back(commands.items()[index].generated.kernel);
    sequence.emplace_back(std::move(recording));
    first = end;
  }
  return sequence;
}

ControlFlow::Conditional ControlFlow::record_conditional(GpuInfo gpu, const tenon_node& node) {
  const tenon_conditional_params& params = *node.params.conditional;
  const Nodes body(params.body, params.body_count);
  if (std::ranges::any_of(body, is_foreign)) {
    throw Failure(TENON_ERROR_UNSUPPORTED,
                  "a body has an extension's op, or a copy to or from the host");
  }
  gpu.can_run_megakernel = false;  // A body may have no cooperative launch.
  return {static_cast<const bool*>(node.inputs[0].data), params.mode, record(gpu, body)};
}

Owned<CUgraphExec> ControlFlow::instantiate(Fault* fault) const {
  try {
    const Owned<CUgraph> graph = create_graph();
    GraphChain chain(device_.context().handle(), graph.get());
    add_all(chain, fault);
    return cuda::instantiate(graph);
  } catch (const DriverFailure& failure) {
    const CUresult result = failure.result();
    if (result != CUDA_ERROR_NOT_SUPPORTED && result != CUDA_ERROR_INVALID_VALUE) throw;
    throw Failure(TENON_ERROR_UNSUPPORTED, failure.what());
  }
}

void ControlFlow::issue_into_capture(Stream& stream) const {
  device_.deferred().keep_for(stream.handle(), inner_fault_);
  device_.deferred().keep_for(stream.handle(), stream.fault());
  // The host's graph keeps for good the kernels that it captures.
  for (const auto& kernel : awaited_)
    device_.jit().finish_compiling(*kernel);
  GraphChain chain(device_.context().handle(), captured_graph(stream.handle()),
                   frontier(stream.handle()));
  add_all(chain, stream.fault().get());
  set_frontier(stream.handle(), chain.end());
}

bool ControlFlow::note_launch() {
  if (awaited_.empty()) return false;
  for (const auto& kernel : awaited_)
    device_.jit().note_launch(kernel);
  std::erase_if(awaited_, is_settled);
  return awaited_.empty();
}

void ControlFlow::add_all(GraphChain& chain, Fault* fault) const {
  add(chain, outermost_, on_one_thread(forward_fault_kernel(), inner_fault_.get()), fault);
}

void ControlFlow::add(GraphChain& chain, const Sequence& sequence, const CommandList& closing,
                      Fault* closing_fault) const {
  const Recording* pending = nullptr;  // It shares a child graph with the kernel that follows it.
  for (const auto& part : sequence) {
    const auto* conditional = std::get_if<Conditional>(&part);
    if (conditional == nullptr) {
      pending = &std::get<Recording>(part);
      continue;
    }
    const ConditionParams params{chain.create_handle(), conditional->predicate,
                                 conditional->mode != TENON_IF_FALSE};
    const CommandList set_condition = on_one_thread(set_condition_kernel(), params);
    add(chain, std::exchange(pending, nullptr), set_condition, inner_fault_.get());
    const bool is_loop = conditional->mode == TENON_WHILE_TRUE;
    GraphChain body = chain.add_conditional(params.handle, is_loop);
    add(body, conditional->body, is_loop ? set_condition : CommandList(), inner_fault_.get());
  }
  add(chain, pending, closing, closing_fault);
}

void ControlFlow::add(GraphChain& chain, const Recording* recording, const CommandList& closing,
                      Fault* closing_fault) const {
  if (recording == nullptr && closing.items().empty()) return;
  Launcher& launcher = device_.launcher();
  const BuiltGraph child = recording != nullptr ? recording->build(launcher, inner_fault_.get())
                                                : BuiltGraph{create_graph()};
  const bool may_overlap = recording != nullptr && child.leaves.size() == 1 &&
                           recording->commands().items().back().can_overlap();
  for (const Command& command : closing.items()) {
    launcher.add_node(child.graph.get(), child.leaves, closing, command, closing_fault,
                      may_overlap ? LaunchMode::kProgrammatic : LaunchMode::kSerial);
  }
  chain.add_child(child.graph);
}

}  // namespace tenon::cuda
