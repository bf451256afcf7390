// Counts what the plugin asks of the real driver, by standing between them.
#pragma once

#include <atomic>

namespace tenon::test {

struct DriverCalls {
  std::atomic<int> compilations_begun;
  std::atomic<int> kernels_compiled;
  // Of generated kernels: onto a stream or into a graph, and as a change to a node of a graph.
  std::atomic<int> launches;
  std::atomic<int> node_updates;
};

extern DriverCalls driver_calls;

}  // namespace tenon::test
