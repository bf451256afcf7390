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
    : device_(device), last_launch_(create_event()) {
  update(nodes, flags);
}

Executable::~Executable() {
  if (!fault_) return;
  backend::guard(nullptr, [&] { device_.deferred().keep_until(std::move(last_launch_), fault_); });
}

void Executable::update(Nodes nodes, std::uint64_t flags) {
  if ((flags & TENON_EXECUTABLE_TRANSIENT) == 0) return update_graph(nodes);
  transient_.update(device_.launcher().gpu(), nodes);
  recording_.reset();
  graph_.reset();
}

void Executable::update_graph(Nodes nodes) {
  if (!fault_) fault_ = device_.create_fault();
  Recording recording(device_.launcher().gpu(), nodes);
  const Owned<CUgraph> graph = recording.capture(device_.launcher(), fault_.get());
  if (!recording_ || !recording.can_replace(*recording_) || !update_in_place(graph_, graph)) {
    graph_ = instantiate(graph);
  }
  recording_ = std::move(recording);
}

void Executable::launch(Stream& stream) {
  // The driver cannot launch one graph into the capture of another.
  if (is_capturing(stream.handle())) {
    return stream.issue(recording_ ? recording_->commands() : transient_.commands());
  }

  if (stream.fault() != last_stream_) {
    check(driver().cuStreamWaitEvent(stream.handle(), last_launch_.get(), 0), "wait for an event");
    last_stream_ = stream.fault();
  }
  if (recording_) {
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
}

}  // namespace tenon::cuda
