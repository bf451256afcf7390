// Which elementwise nodes the optimiser joins, and which values it computes more than once.
#include <cstddef>
#include <functional>
#include <string>

#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/optimised.hpp"

namespace tenon::test {
namespace {

class Programs : public OptimisedTest {
 protected:
  static int count_of(const std::string& kernel, const Graph& graph) {
    const std::string plan = graph.plan();
    int count = 0;
    for (std::size_t at = 0; (at = plan.find(": " + kernel, at)) != std::string::npos; ++at) {
      ++count;
    }
    return count;
  }
};
TENON_TEST_ON_DEVICES(Programs);

TEST_P(Programs, AProgramFusesThroughAReshapeAndASlice) {
  const Tensor x = input({6, 8, 100});
  const Tensor scale = input({8, 1});
  const Graph graph = optimise([&] { return tanh((x * scale).flatten().slice(0, 800, 4000)); });
  EXPECT_EQ(graph.kernel_count(), 1) << graph.plan();
}

TEST_P(Programs, ACheapValueIsComputedByEachReaderButADearOneIsStored) {
  const Tensor x = input({64, 100});
  const auto read_twice = [&](const Tensor& value) { return softmax(value * x) * (value + x); };
  EXPECT_EQ(count_of("elementwise", optimise([&] { return read_twice(x + 1); })) + 1,
            count_of("elementwise", optimise([&] { return read_twice(exp(x)); })));
}

TEST_P(Programs, AnAcceleratorRepeatsABroadcastValueToSaveAKernel) {
  const Tensor x = input({500, 64});
  const Tensor gate = input({64});
  const Graph graph = optimise([&] { return x * sigmoid(gate); });
  EXPECT_EQ(graph.kernel_count(), device() == Device::cpu() ? 2 : 1) << graph.plan();
}

TEST_P(Programs, AnAcceleratorStoresAFewCostlyTermsBeforeItAddsThem) {
  const Tensor x = input({10'000}, DType::float64);
  const Graph graph = optimise([&] { return softplus(x).sum(); });
  EXPECT_EQ(graph.kernel_count(), device() == Device::cpu() ? 1 : 2) << graph.plan();
}

}  // namespace
}  // namespace tenon::test
