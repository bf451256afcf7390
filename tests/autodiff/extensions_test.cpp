// Gradients through ops of the program's own, which have only CPU kernels here.
#include <tenon/extension.hpp>

#include <stdexcept>

#include "tests/autodiff/fixture.hpp"

namespace tenon::test {
namespace {

// Of the last two inputs a and b: scale * a * b, and a + b.
void infer_mix(KernelCall& call) {
  for (const int output : {0, 1})
    call.set_output(output, call.input(call.input_count() - 1).shape(), DType::float64);
}

void compute_mix(KernelCall& call) {
  const Buffer a = call.input(call.input_count() - 2);
  const Buffer b = call.input(call.input_count() - 1);
  for (std::int64_t i = 0; i < a.numel(); ++i) {
    const double left = a.data<double>()[i];
    const double right = b.data<double>()[i];
    call.output(0).data<double>()[i] = call.number("scale", 1) * left * right;
    call.output(1).data<double>()[i] = left + right;
  }
}

Tensors mix_gradient(const GradientCall& call) {
  const std::size_t first = call.inputs.size() - 2;
  Tensors gradients(call.inputs.size());
  for (const std::size_t i : {0, 1}) {
    if (!call.is_wanted[first + i]) continue;
    const Tensor slope = call.number("scale", 1) * call.inputs[first + 1 - i];
    gradients[first + i] = call.cotangents[0] * slope + call.cotangents[1];
  }
  return gradients;
}

Op register_mix(const std::string& name, GradientRule rule) {
  Op op = register_op({name, infer_mix, compute_mix, "", 2});
  if (rule) register_gradient(name, rule);
  return op;
}

Tensor two_numbers() {
  return tensor({0.5, -0.75}, DType::float64);
}

void differentiate_square(const Op& op) {
  grad([&](const Tensor& x) { return op({x, x})[0].sum(); })(two_numbers());
}

TEST(ExtensionGradients, FollowTheRegisteredRule) {
  const Op mix = register_mix("test.Mix", mix_gradient);
  const Tensor at = two_numbers();
  EXPECT_DERIVATIVES(cat(mix({x[0], x[1]}, {{"scale", 3}})), at, at + 1);
  EXPECT_DERIVATIVES(mix({empty({0}), at, flip(x[0], 0)})[0], at);
  EXPECT_TRUE(fails([] { register_gradient("test.Mix", mix_gradient); },
                    ErrorCode::invalid_argument, {"has a rule already"}));
}

TEST(ExtensionGradients, NeedARuleOnlyWhereAGradientPasses) {
  const Op op = register_mix("test.Bare", nullptr);
  EXPECT_TRUE(fails([&] { differentiate_square(op); }, ErrorCode::unsupported,
                    {"test.Bare", "register_gradient"}));
  const auto stopped = [&](const Tensor& x) { return (x * stop_gradient(op({x, x})[1])).sum(); };
  EXPECT_TRUE(holds(grad(stopped)(two_numbers()), {1, -1.5}));
  EXPECT_TRUE(fails([] { register_gradient("test.Absent", mix_gradient); },
                    ErrorCode::invalid_argument, {"test.Absent is not registered"}));
}

TEST(ExtensionGradients, ReportAFaultyRule) {
  const auto fails_with = [](const std::string& name, GradientRule rule, const char* phrase) {
    const Op op = register_mix(name, rule);
    return fails([&] { differentiate_square(op); }, ErrorCode::invalid_argument, {name, phrase});
  };
  EXPECT_TRUE(fails_with(
      "test.Silent", [](const GradientCall&) { return Tensors(2); }, "no gradient for input 0"));
  EXPECT_TRUE(fails_with(
      "test.Short", [](const GradientCall&) { return Tensors(1); }, "one gradient for each input"));
  EXPECT_TRUE(fails_with(
      "test.Misshapen", [](const GradientCall&) { return Tensors(2, ones({3})); }, "float32[3]"));
  EXPECT_TRUE(fails_with(
      "test.Throws", [](const GradientCall&) -> Tensors { throw std::runtime_error("not today"); },
      "not today"));
}

}  // namespace
}  // namespace tenon::test
