#include "backends/cuda_plugin/runtime/executable.hpp"

#include <utility>

#include "backends/cuda_plugin/runtime/graphs.hpp"

namespace tenon::cuda {
namespace {

bool update_in_place(const Owned<CUgraphExec>& instance, const Owned<CUgraph>& graph) {
  CUgraphExecUpdateResultInfo details{};
  return driver().cuGraphExecUpdate(instance.get(), graph.get(), &details) == CUDA_SUCCESS;
}

}  // namespace

Executable::Executable(Device& device, Nodes nodes, std::uint64_t flags)
    : device_(device), transient_(device.jit()), last_launch_(create_event()) {
  update(nodes, flags);
}

Executable::~Executable() {
  if (!fault_) return;
  backend::guard(nullptr, [&] {
    using Records = std::pair<std::shared_ptr<Fault>, std::shared_ptr<Fault>>;
    device_.deferred().keep_until(std::move(last_launch_),
                                  std::make_shared<Records>(fault_, inner_fault_));
  });
}

void Executable::update(Nodes nodes, std::uint64_t flags) {
  if (has_conditionals(nodes)) return update_control_flow(nodes);
  if ((flags & TENON_EXECUTABLE_TRANSIENT) == 0) return update_graph(nodes);
  transient_.update(device_.launcher().gpu(), nodes);
  recording_.reset();
  control_flow_.reset();
  graph_.reset();
  source_ = {};
}

void Executable::update_graph(Nodes nodes) {
  if (!fault_) fault_ = device_.create_fault();
  Recording recording(device_.launcher().gpu(), device_.jit(), nodes);
  std::vector<std::size_t> awaiting = recording.commands().awaiting();
  BuiltGraph built = recording.build(device_.launcher(), fault_.get());
  const bool may_update = awaiting.empty() && recording_ && recording.can_replace(*recording_);
  if (!may_update || !update_in_place(graph_, built.graph)) graph_ = instantiate(built.graph);
  source_ = awaiting.empty() ? BuiltGraph() : std::move(built);
  awaiting_ = std::move(awaiting);
  recording_ = std::move(recording);
  control_flow_.reset();
}

void Executable::update_control_flow(Nodes nodes) {
  if (!fault_) fault_ = device_.create_fault();
  if (!inner_fault_) inner_fault_ = device_.create_fault();
  auto control_flow = std::make_unique<ControlFlow>(device_, nodes, inner_fault_);
  graph_ = control_flow->instantiate(fault_.get());
  control_flow_ = std::move(control_flow);
  recording_.reset();
  awaiting_.clear();
  source_ = {};
}

void Executable::launch(Stream& stream) {
  // The driver cannot launch one graph into the capture of another.
  if (is_capturing(stream.handle())) {
    if (control_flow_) return control_flow_->issue_into_capture(stream);
    return stream.issue(recording_ ? recording_->commands() : transient_.commands());
  }

  if (stream.fault() != last_stream_) {
    check(driver().cuStreamWaitEvent(stream.handle(), last_launch_.get(), 0), "wait for an event");
    last_stream_ = stream.fault();
  }
  if (graph_) {
    launch_graph(stream);
  } else {
    transient_.launch(stream);
  }
  check(driver().cuEventRecord(last_launch_.get(), stream.handle()), "record an event");
}

void Executable::launch_graph(Stream& stream) {
  if (stream.fault() != fault_target_) {
    CommandList route;
    route.add({route_faults_kernel(), 1, 1}, fault_.get());
    stream.issue(route);
    fault_target_ = stream.fault();
  }
  check(driver().cuGraphLaunch(graph_.get(), stream.handle()), "launch a CUDA graph");
  if (!awaiting_.empty()) adopt_compiled_kernels();
  if (control_flow_ && control_flow_->note_launch()) {
    // If the driver refuses, the graph keeps kernels that give the same results.
    backend::guard(nullptr, [&] { graph_ = control_flow_->instantiate(fault_.get()); });
  }
}

// Gives the graph's nodes their generated kernels, for later launches. The GPU is busy meanwhile.
void Executable::adopt_compiled_kernels() {
  const CommandList& commands = recording_->commands();
  std::erase_if(awaiting_, [&](std::size_t index) {
    const Command& command = commands.items()[index];
    const std::shared_ptr<GeneratedKernel>& kernel = command.generated.kernel;
    if (!kernel->is_compiled()) {
      device_.jit().note_launch(kernel);
      return kernel->state == GeneratedKernel::State::kFailed;
    }
    // If the driver refuses, the node keeps a kernel that gives the same results.
    backend::guard(nullptr, [&] {
      device_.launcher().set_node(graph_.get(), source_.kernel_nodes[index], commands, command,
                                  fault_.get());
    });
    return true;
  });
  if (awaiting_.empty()) source_ = {};
}

}  // namespace tenon::cuda
