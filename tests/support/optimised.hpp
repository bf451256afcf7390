// A fixture for tests of the optimiser's plans.
#pragma once

#include <functional>

#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {

class OptimisedTest : public DeviceTest {
 protected:
  // Also checks a replay against the eager result.
  static Graph optimise(const std::function<Tensor()>& body) {
    Tensor result;
    Graph graph = capture(device(), [&] { result = body(); });
    graph.replay();
    EXPECT_TRUE(is_close(result, body(), 1e-5)) << graph.plan();
    return graph;
  }
};

}  // namespace tenon::test
