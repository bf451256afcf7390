#include "backends/cuda_plugin/runtime/executable.hpp"

#include <utility>

namespace tenon::cuda {
namespace {

Owned<CUgraphExec> instantiate(const Owned<CUgraph>& graph) {
  CUgraphExec instance = nullptr;
  check(driver().cuGraphInstantiateWithFlags(&instance, graph.get(), 0),
        "instantiate a CUDA graph");
  return Owned<CUgraphExec>(instance);
}

bool update_in_place(const Owned<CUgraphExec>& instance, const Owned<CUgraph>& graph) {
  CUgraphExecUpdateResultInfo details{};
  return driver().cuGraphExecUpdate(instance.get(), graph.get(), &details) == CUDA_SUCCESS;
}

}  // namespace

Executable::Executable(Device& device, Nodes nodes)
    : device_(device),
      recording_(device.launcher().gpu(), nodes),
      last_launch_(create_event()),
      fault_(device.create_fault()),
      graph_(instantiate(recording_.capture(device.launcher(), fault_.get()))) {}

Executable::~Executable() {
  backend::guard(nullptr, [&] { device_.deferred().keep_until(std::move(last_launch_), fault_); });
}

void Executable::update(Nodes nodes) {
  Recording recording(device_.launcher().gpu(), nodes);
  const Owned<CUgraph> graph = recording.capture(device_.launcher(), fault_.get());
  if (!recording.can_replace(recording_) || !update_in_place(graph_, graph)) {
    graph_ = instantiate(graph);
  }
  recording_ = std::move(recording);
}

void Executable::launch(Stream& stream) {
  // The driver cannot launch one graph into the capture of another.
  if (is_capturing(stream.handle())) return stream.issue(recording_.commands());

  if (stream.fault() != stream_fault_) move_to(stream);
  check(driver().cuGraphLaunch(graph_.get(), stream.handle()), "launch a CUDA graph");
  check(driver().cuEventRecord(last_launch_.get(), stream.handle()), "record an event");
}

void Executable::move_to(Stream& stream) {
  check(driver().cuStreamWaitEvent(stream.handle(), last_launch_.get(), 0), "wait for an event");
  CommandList route;
  route.add({route_faults_kernel(), 1, 1}, fault_.get());
  stream.issue(route);
  stream_fault_ = stream.fault();
}

}  // namespace tenon::cuda
