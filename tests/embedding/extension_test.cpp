// Ops of the program's own, on the CPU. examples/extension has one with a CUDA half.
#include <tenon/extension.hpp>

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "system/library.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

// Joins its inputs, times `scale`, by way of the workspace; and also gives their total.
void infer_join(KernelCall& call) {
  std::int64_t count = 0;
  for (std::size_t i = 0; i < call.input_count(); ++i) {
    if (call.input(i).dtype() != DType::float32) throw std::invalid_argument("wants float32");
    count += call.input(i).numel();
  }
  call.set_output(0, {count}, DType::float32);
  call.set_output(1, {}, DType::float32);
  call.set_workspace_bytes(count * sizeof(float));
}

void run_join(KernelCall& call) {
  if (call.text("mood", "willing") != "willing") throw std::runtime_error("not today");
  auto* const joined = static_cast<float*>(call.workspace());
  float* end = joined;
  for (std::size_t i = 0; i < call.input_count(); ++i)
    end = std::copy_n(call.input(i).data<float>(), call.input(i).numel(), end);
  const auto scale = static_cast<float>(call.number("scale", 1));
  std::transform(joined, end, call.output(0).data<float>(), [&](float x) { return x * scale; });
  *call.output(1).data<float>() = std::accumulate(joined, end, 0.0F);
}

const Op& join() {
  static const Op op = register_op({"test.Join", infer_join, run_join, "unbuilt", 2});
  return op;
}

TEST(Extension, TakesStridedAndEmptyInputs) {
  const Tensor square = tensor({1.0F, 2.0F, 3.0F, 4.0F}, {2, 2});
  const auto outputs = join()({zeros({0, 3}), square.transpose(0, 1)}, {{"scale", 10}});
  EXPECT_TRUE(holds(outputs[0], {10, 30, 20, 40}));
  EXPECT_TRUE(holds(outputs[1], {10}));
}

TEST(Extension, GivesEmptyOutputs) {
  const auto outputs = join()({zeros({0})});
  EXPECT_EQ(outputs[0].shape(), Shape{0});
  EXPECT_TRUE(holds(outputs[1], {0}));
}

TEST(Extension, RunsAtEachReplayBetweenOtherSteps) {
  const Tensor x = tensor({1.0F, 2.0F, 3.0F, 4.0F}, {2, 2});
  const Tensor y = zeros({4, 2});
  const Graph graph = capture(Device::cpu(), [&] {
    y.select(1, 0).copy_from(join()({(x + 1).transpose(0, 1)}, {{"scale", 2}})[0]);
  });
  x *= 10;
  graph.replay();
  EXPECT_TRUE(holds(y, {22, 0, 62, 0, 42, 0, 82, 0}));
}

TEST(Extension, FailuresNameTheOpAndTheCause) {
  const auto refuses = [](const Tensor& x, const std::vector<Attribute>& attributes,
                          const std::string& message) {
    return fails([&] { join()({x}, attributes); }, ErrorCode::invalid_argument, {message});
  };
  EXPECT_TRUE(refuses(arange(3), {}, "test.Join: wants float32"));
  EXPECT_TRUE(refuses(ones({1}), {{"mood", "sullen"}}, "test.Join: not today"));
  EXPECT_TRUE(refuses(ones({1}), {{"scale", "large"}}, "scale must be numeric"));
  EXPECT_TRUE(fails([] { join()(std::vector<Tensor>(11, ones({1}))); }, ErrorCode::invalid_argument,
                    {"1 to 10 inputs"}));
}

TEST(Extension, AnyExceptionBecomesAnError) {
  struct Foreign {};
  const Op odd = register_op({"test.Odd", [](KernelCall&) { throw Foreign(); }, run_join});
  EXPECT_TRUE(fails([&] { odd({ones({1})}); }, ErrorCode::internal, {"test.Odd"}));
  const Op hungry =
      register_op({"test.Big", [](KernelCall&) { throw std::bad_alloc(); }, run_join});
  EXPECT_TRUE(fails([&] { hungry({ones({1})}); }, ErrorCode::out_of_memory, {"test.Big"}));
}

TEST(Extension, BadDefinitionsAreRefused) {
  const auto refuses = [](const OpDefinition& definition, const std::string& message) {
    return fails([&] { register_op(definition); }, ErrorCode::invalid_argument, {message});
  };
  join();
  EXPECT_TRUE(refuses({"test.Join", infer_join, run_join}, "registered already"));
  EXPECT_TRUE(refuses({"Relu", infer_join, run_join}, "DOMAIN.Name"));
  EXPECT_TRUE(refuses({"test.Idle", infer_join}, "CPU kernel"));
  EXPECT_TRUE(refuses({"test.Far", infer_join, run_join, "../far"}, "not a path"));

  const Op silent = register_op({"test.Silent", [](KernelCall&) {}, run_join});
  EXPECT_TRUE(fails([&] { silent({ones({1})}); }, ErrorCode::invalid_argument, {"output 0"}));
}

class Halves : public DeviceTest {};
TENON_TEST_ON_DEVICES(Halves);

TEST_P(Halves, OnlyTheCpuNeedsNoFile) {
  const auto run = [] { return join()({floats({3})})[1]; };
  if (device().is_cpu()) {
    EXPECT_TRUE(holds(run(), {3}));
  } else {
    const std::string name = device().name();
    const std::string file = system::library_file_name("unbuilt-" + name.substr(0, name.find(':')));
    EXPECT_TRUE(fails(run, ErrorCode::unavailable, {"test.Join", file, "Searched"}));
  }
}

}  // namespace
}  // namespace tenon::test
