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
void launch_one_thread(Launcher& launcher, Kernel kernel, const Params& params, CUstream stream,
                       Fault* fault, LaunchMode mode) {
  CommandList commands;
  commands.add({kernel, 1, 1}, params);
  launcher.issue(commands, commands.items().front(), stream, fault, mode);
}

}  // namespace

bool has_conditionals(Nodes nodes) {
  return std::ranges::any_of(nodes, is_conditional);
}

ControlFlow::ControlFlow(Device& device, Nodes nodes, std::shared_ptr<Fault> inner_fault)
    : device_(device),
      inner_fault_(std::move(inner_fault)),
      outermost_(record(device.launcher().gpu(), nodes)) {
  const Command own_commands[] = {{{set_condition_kernel()}}, {{forward_fault_kernel()}}};
  device.launcher().load(own_commands);
}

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
    device_.launcher().load(commands.items());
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
    return cuda::instantiate(capture_graph([&](CUstream stream) { issue(stream, fault); }));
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
  issue(stream.handle(), stream.fault().get());
}

bool ControlFlow::note_launch() {
  if (awaited_.empty()) return false;
  for (const auto& kernel : awaited_)
    device_.jit().note_launch(kernel);
  std::erase_if(awaited_, is_settled);
  return awaited_.empty();
}

void ControlFlow::issue(CUstream stream, Fault* fault) const {
  const LaunchMode mode = issue(outermost_, stream);
  launch_one_thread(device_.launcher(), forward_fault_kernel(), inner_fault_.get(), stream, fault,
                    mode);
}

LaunchMode ControlFlow::issue(const Sequence& sequence, CUstream stream) const {
  LaunchMode mode = LaunchMode::kSerial;
  for (const auto& part : sequence) {
    if (const auto* recording = std::get_if<Recording>(&part)) {
      recording->issue(device_.launcher(), stream, inner_fault_.get());
      mode = recording->ends_in_one_kernel() ? LaunchMode::kProgrammatic : LaunchMode::kSerial;
    } else {
      issue(std::get<Conditional>(part), stream, mode);
      mode = LaunchMode::kSerial;
    }
  }
  return mode;
}

void ControlFlow::issue(const Conditional& conditional, CUstream stream, LaunchMode mode) const {
  const bool is_loop = conditional.mode == TENON_WHILE_TRUE;
  const ConditionalNode node(device_.context().handle(), stream);
  const ConditionParams params{node.handle(), conditional.predicate,
                               conditional.mode != TENON_IF_FALSE};
  const auto set_condition = [&](CUstream on, LaunchMode after) {
    launch_one_thread(device_.launcher(), set_condition_kernel(), params, on, inner_fault_.get(),
                      after);
  };
  set_condition(stream, mode);
  node.add(is_loop, [&](CUstream body_stream) {
    const LaunchMode after_body = issue(conditional.body, body_stream);
    if (is_loop) set_condition(body_stream, after_body);
  });
}

}  // namespace tenon::cuda
