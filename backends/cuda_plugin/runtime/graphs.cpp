#include "backends/cuda_plugin/runtime/graphs.hpp"

#include <utility>

namespace tenon::cuda {
namespace {

// Another thread invalidates a capture by waiting for the whole GPU.
constexpr int kCaptureAttempts = 8;

constexpr const char* kAction = "capture a CUDA graph";

class Capture {
 public:
  Capture() : stream_(create_stream()) {
    check(driver().cuStreamBeginCapture(stream(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), kAction);
  }
  ~Capture() {
    if (stream_) backend::guard(nullptr, [&] { finish(); });
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  CUstream stream() const { return stream_.get(); }

  Owned<CUgraph> finish() {
    const Owned<CUstream> stream = std::move(stream_);
    CUgraph graph = nullptr;
    check(driver().cuStreamEndCapture(stream.get(), &graph), kAction);
    return Owned<CUgraph>(graph);
  }

 private:
  Owned<CUstream> stream_;
};

}  // namespace

Owned<CUgraph> capture_graph(const std::function<void(CUstream)>& issue) {
  for (int attempt = 1;; ++attempt) {
    try {
      Capture capture;
      issue(capture.stream());
      return capture.finish();
    } catch (const DriverFailure& failure) {
      if (failure.status() != TENON_ERROR_CAPTURE || attempt == kCaptureAttempts) throw;
    }
  }
}

Owned<CUgraph> create_graph() {
  CUgraph graph = nullptr;
  check(driver().cuGraphCreate(&graph, 0), "create a CUDA graph");
  return Owned<CUgraph>(graph);
}

void add_programmatic_edge([[maybe_unused]] CUgraph graph, [[maybe_unused]] CUgraphNode from,
                           [[maybe_unused]] CUgraphNode to) {
#if CUDA_VERSION >= 12040
  const CUgraphEdgeData edge{.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                             .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  check(driver().cuGraphAddDependencies(graph, &from, &to, &edge, 1),
        "add an edge to a CUDA graph");
#endif
}

CUgraph captured_graph(CUstream stream) {
  CUstreamCaptureStatus status{};
  CUgraph graph = nullptr;
  check(driver().cuStreamGetCaptureInfo(stream, &status, nullptr, &graph, nullptr, nullptr),
        kAction);
  return graph;
}

std::vector<CUgraphNode> frontier(CUstream stream) {
  CUstreamCaptureStatus status{};
  const CUgraphNode* nodes = nullptr;
  std::size_t count = 0;
  check(driver().cuStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &nodes, &count),
        kAction);
  // The driver gives no error for this, and no nodes.
  if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
    throw DriverFailure(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, kAction);
  return {nodes, nodes + count};
}

void set_frontier(CUstream stream, std::vector<CUgraphNode> nodes) {
  check(driver().cuStreamUpdateCaptureDependencies(stream, nodes.data(), nodes.size(),
                                                   CU_STREAM_SET_CAPTURE_DEPENDENCIES),
        kAction);
}

Owned<CUgraphExec> instantiate(const Owned<CUgraph>& graph) {
  CUgraphExec instance = nullptr;
  check(driver().cuGraphInstantiateWithFlags(&instance, graph.get(), 0),
        "instantiate a CUDA graph");
  return Owned<CUgraphExec>(instance);
}

}  // namespace tenon::cuda
