#include "backends/cuda_plugin/runtime/graphs.hpp"

#include <utility>

#include "backends/cuda_plugin/kernels/condition.hpp"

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

std::vector<CUgraphNode> frontier(CUstream stream) {
  CUstreamCaptureStatus status{};
  const CUgraphNode* nodes = nullptr;
  std::size_t count = 0;
  check(driver().cuStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &nodes, &count),
        kAction);
  return {nodes, nodes + count};
}

void set_frontier(CUstream stream, std::vector<CUgraphNode> nodes) {
  check(driver().cuStreamUpdateCaptureDependencies(stream, nodes.data(), nodes.size(),
                                                   CU_STREAM_SET_CAPTURE_DEPENDENCIES),
        kAction);
}

#if CUDA_VERSION >= TENON_FIRST_CUDA_WITH_CONDITIONALS

bool ConditionalNode::is_available() {
  return driver().version >= TENON_FIRST_CUDA_WITH_CONDITIONALS;
}

ConditionalNode::ConditionalNode(CUcontext context, CUstream stream)
    : context_(context), stream_(stream) {
  CUstreamCaptureStatus status{};
  check(driver().cuStreamGetCaptureInfo(stream, &status, nullptr, &graph_, nullptr, nullptr),
        kAction);
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
    throw DriverFailure(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, kAction);
  check(driver().cuGraphConditionalHandleCreate(&handle_, graph_, context, 0, 0), kAction);
}

void ConditionalNode::add(bool is_loop, const std::function<void(CUstream)>& issue) const {
  CUgraphNodeParams params{.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
  params.conditional = {.handle = handle_,
                        .type = is_loop ? CU_GRAPH_COND_TYPE_WHILE : CU_GRAPH_COND_TYPE_IF,
                        .size = 1,
                        .ctx = context_};
  const std::vector<CUgraphNode> earlier = frontier(stream_);
  CUgraphNode node = nullptr;
  check(driver().cuGraphAddNode(&node, graph_, earlier.data(), nullptr, earlier.size(), &params),
        kAction);
  set_frontier(stream_, {node});

  // The node owns the graph of its body.
  CUgraph body = params.conditional.phGraph_out[0];
  const Owned<CUstream> stream = create_stream();
  check(driver().cuStreamBeginCaptureToGraph(stream.get(), body, nullptr, nullptr, 0,
                                             CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
        kAction);
  try {
    issue(stream.get());
  } catch (...) {
    driver().cuStreamEndCapture(stream.get(), &body);
    throw;
  }
  check(driver().cuStreamEndCapture(stream.get(), &body), kAction);
}

#else

bool ConditionalNode::is_available() {
  return false;
}

ConditionalNode::ConditionalNode(CUcontext context, CUstream stream)
    : context_(context), stream_(stream) {}

void ConditionalNode::add(bool /*is_loop*/, const std::function<void(CUstream)>& /*issue*/) const {
  throw DriverFailure(CUDA_ERROR_NOT_SUPPORTED, kAction);
}

#endif

Owned<CUgraphExec> instantiate(const Owned<CUgraph>& graph) {
  CUgraphExec instance = nullptr;
  check(driver().cuGraphInstantiateWithFlags(&instance, graph.get(), 0),
        "instantiate a CUDA graph");
  return Owned<CUgraphExec>(instance);
}

}  // namespace tenon::cuda
