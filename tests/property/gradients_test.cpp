// The derivatives of random programs, with their views and writes in place, agree with finite
// differences.
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "tests/autodiff/finite_differences.hpp"
#include "tests/property/machine.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

// A program as a function of one vector, of which its real inputs are pieces.
class ProgramFunction {
 public:
  ProgramFunction(std::uint64_t seed, Device device) : choices_(seed), device_(device) {
    for (std::int64_t step = choices_.pick(1, 10); step > 0; --step)
      seeds_.push_back(static_cast<std::uint32_t>(choices_.pick(0, UINT32_MAX)));
    run([this](const InputSpec& spec) { return add_input(spec); },
        [this](const std::string& what, const Tensor&) { steps_ += what + '\n'; });
  }

  const std::string& steps() const { return steps_; }

  Tensor argument() const {
    Tensors pieces{zeros({1}, {DType::float64, device_})};
    for (const Tensor& input : inputs_) {
      if (input.dtype() == DType::float64) pieces.push_back(input.flatten());
    }
    return cat(pieces);
  }

  Tensor operator()(const Tensors& x) const {
    std::int64_t used = 1;
    auto next = inputs_.begin();
    return run([&](const InputSpec&) {
      const Tensor& input = *next++;
      if (input.dtype() != DType::float64) return input;
      const Tensor piece = x[0].narrow(0, std::exchange(used, used + input.numel()), input.numel());
      return piece.view(input.shape()).clone();
    });
  }

 private:
  Tensor add_input(const InputSpec& spec) {
    const Array values = choices_.uniform(spec.dtype, spec.shape, spec.low, spec.high);
    return inputs_.emplace_back(to_tensor(values, device_)).clone();
  }

  Tensor run(const Machine::Supplier& supply, const Machine::Observer& observe = {}) const {
    Machine machine({DType::float64, device_}, Generator(7, device_), supply, observe);
    machine.run(seeds_, Repertoire::smooth);
    Tensors results = machine.finish();
    for (Tensor& result : results)
      result = result.flatten();
    return cat(results).to(DType::float64);
  }

  Inputs choices_;
  Device device_;
  std::vector<std::uint32_t> seeds_;
  Tensors inputs_;
  std::string steps_;
};

class ProgramGradients : public DeviceTest {};
TENON_TEST_ON_DEVICES(ProgramGradients);

// TENON_GRADIENT_PROGRAMS=20000 tries more.
TEST_P(ProgramGradients, AgreeWithFiniteDifferences) {
  const char* asked = std::getenv("TENON_GRADIENT_PROGRAMS");
  const int count = asked ? std::stoi(asked) : 200;
  for (int seed = 0; seed < count; ++seed) {
    const ProgramFunction function(seed, device());
    // Rounding to 16 bits is a staircase, whose differences say nothing of its derivative.
    if (function.steps().find("narrow_types") != std::string::npos) continue;
    EXPECT_TRUE(has_first_derivatives(function, {function.argument()})) << "seed " << seed << ":\n"
                                                                        << function.steps();
  }
}

}  // namespace
}  // namespace tenon::test
