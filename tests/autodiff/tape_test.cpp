// What the transforms promise, whatever the ops: forms, nesting, writes in place, graphs, errors.
#include <tenon/tenon.h>

#include <thread>

#include "tests/autodiff/fixture.hpp"

namespace tenon::test {
namespace {

Tensor cube_sum(const Tensor& x) {
  return (x * x * x).sum();
}

class Gradients : public GradientTest {};
TENON_TEST_ON_DEVICES(Gradients);

TEST_P(Gradients, ComeInTheFormOfTheArgument) {
  const auto [value, gradient] = value_and_grad(cube_sum)(reals({1, 2}));
  EXPECT_TRUE(holds(value, {9}));
  EXPECT_TRUE(holds(gradient, {3, 12}));

  const auto product = [](const Tensors& x) { return (x[0] * x[1]).sum(); };
  const Tensors gradients = grad(product)({reals({1, 2}), floats({3}), floats({4, 5})});
  EXPECT_TRUE(is_close(gradients.at(0), reals({3, 3})));
  EXPECT_TRUE(is_close(gradients.at(1), floats({3})));
  EXPECT_TRUE(is_close(gradients.at(2), floats({0, 0})));
}

TEST_P(Gradients, OfSeveralResults) {
  const auto function = [](const Tensor& x) { return Tensors{x * 2, x.argmax(), x * x, x}; };
  const Tensor x = reals({1, 3});
  const auto [values, gradient] = vjp(function, x, {reals({1, 0}), {}, reals({1, 1}), {}});
  EXPECT_TRUE(holds(values.at(1), {1}));
  EXPECT_TRUE(holds(gradient, {4, 6}));

  const Tensors tangents = jvp(function, x, reals({1, 2})).tangent;
  EXPECT_TRUE(holds(tangents.at(0), {2, 4}));
  EXPECT_TRUE(holds(tangents.at(1), {0}));
  EXPECT_TRUE(holds(tangents.at(2), {2, 12}));
  EXPECT_TRUE(holds(tangents.at(3), {1, 2}));
}

TEST_P(Gradients, AreNewTensors) {
  const Tensor cotangent = reals({1, 2});
  const auto total = [](const Tensors& x) { return x[0] + x[1]; };
  const Tensors gradients = vjp(total, {real({2}), real({2})}, cotangent).gradient;
  gradients[0] += 10;
  EXPECT_TRUE(holds(gradients[1], {1, 2}));
  EXPECT_TRUE(holds(cotangent, {1, 2}));
}

TEST_P(Gradients, TakeEverythingButTheArgumentForAConstant) {
  const Tensor outer = reals({2, 3});
  EXPECT_TRUE(holds(slopes([&](const Tensor& x) { return x * outer; }, outer), {2, 3}));
  EXPECT_TRUE(holds(slopes([](const Tensor& x) { return x * stop_gradient(x); }, outer), {2, 3}));
  const auto product = [](const Tensors& x) { return (x[0] * x[1] * x[1]).sum(); };
  EXPECT_TRUE(holds(grad(product)({outer, outer})[0], {4, 9}));
}

TEST_P(Gradients, Nest) {
  const auto fourth = [](const Tensor& x) { return pow(x, 4); };
  EXPECT_TRUE(holds(grad(grad(grad(fourth)))(reals({2})), {48}));
  EXPECT_TRUE(holds(jvp(grad(cube_sum), reals({1, 2}), reals({1, 10})).tangent, {6, 120}));

  // The inner derivative is by y alone, though both variables have the same value.
  const auto outer = [](const Tensor& x) {
    return x * grad([&](const Tensor& y) { return x + y; })(x);
  };
  EXPECT_TRUE(holds(grad(outer)(reals({5})), {1}));
  const auto stopped = [](const Tensor& x) { return stop_gradient(x) * x * x; };
  EXPECT_TRUE(holds(grad(grad(stopped))(reals({5})), {10}));
}

TEST_P(Gradients, OfHighOrderOutgrowOneProgram) {
  const auto third = grad(grad(grad([](const Tensor& x) { return gelu_tanh(x) + lgamma(x); })));
  EXPECT_TRUE(has_first_derivatives([&](const Tensors& x) { return third(x[0]); }, {reals({1.3})}));
}

TEST_P(Gradients, PassThroughWritesInPlace) {
  const auto function = [](const Tensors& x) {
    const Tensor y = exp(x[0]);
    const Tensor before = y * y;
    y[1] *= x[1];
    y.t()[2].fill(7);
    y.slice(0, 1).copy_from(y.slice(0, 0, 2));
    x[1].copy_from(sin(x[1]));
    y += x[1];
    y *= y;
    return before + y;
  };
  EXPECT_TRUE(has_derivatives(function, {real({3, 4}) / 2, real({4})}));
}

TEST_P(Gradients, UseTheValuesThatConstantsHadAtTheTime) {
  const Tensor factor = reals({2, 3});
  const auto function = [&](const Tensor& x) {
    const Tensor first = x * factor;
    factor.fill(10);
    return first + x * factor;
  };
  EXPECT_TRUE(holds(slopes(function, reals({1, 1})), {12, 13}));
  EXPECT_TRUE(holds(factor, {10, 10}));
}

TEST_P(Gradients, LeaveTheArgumentAsItWas) {
  const Tensor x = reals({1, 2}).freeze();
  EXPECT_TRUE(holds(slopes([](const Tensor& y) { return y *= y; }, x), {2, 4}));
  EXPECT_TRUE(holds(x, {1, 2}));
}

TEST_P(Gradients, OfALongRecurrenceOverOneBuffer) {
  const auto function = [](const Tensors& x) {
    const Tensor states = zeros_like(x[0]);
    for (int step = 1; step < 70; ++step)
      states[step].copy_from(tanh(states[step - 1] * x[0][step] + x[0][0]));
    return stack(split(states, 1));
  };
  EXPECT_TRUE(has_first_derivatives(function, {real({70, 2})}));
}

TEST_P(Gradients, FollowTheBranchesThatEagerCodeTakes) {
  const auto function = [](Tensor x) {
    while (x.sum().item<double>() < 10)
      x = x * 2;
    return masked_select(x, x > 5);
  };
  EXPECT_TRUE(holds(slopes(function, reals({1, 2})), {0, 4}));
}

TEST_P(Gradients, CrossTypesAndDevices) {
  const auto function = [](const Tensor& x) {
    const Tensor there = x.t().to(device(), DType::float32);
    return (there.to(DType::float16) * there).cpu() + x.to(DType::int64).t();
  };
  const Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}}, DType::float64);
  EXPECT_TRUE(is_close(slopes(function, x), x * 2));
}

TEST_P(Gradients, InSixteenBitsAreCloseToThoseInFloat32) {
  const auto loss = [](const Tensors& x) {
    const Tensor hidden = layer_norm(gelu(linear(x[0], x[1])), 8).view({1, 2, 3, 8});
    return log_softmax(scaled_dot_product_attention(hidden, hidden, hidden)).select(3, 0).mean();
  };
  const Tensor x = input({6, 4}, DType::float16);
  const Tensor weight = input({8, 4}, DType::float16);
  const Tensor narrow = grad(loss)({x, weight})[1];
  const Tensor wide = grad(loss)({x.to(DType::float32), weight.to(DType::float32)})[1];
  EXPECT_TRUE(is_close(narrow, wide.to(DType::float16), 0.01));
}

TEST_P(Gradients, InAGraphFollowItsInputs) {
  const Tensor x = reals({1, 2});
  const Graph descent = capture(device(), [&] { x -= grad(cube_sum)(x) / 4; });
  EXPECT_EQ(descent.kernel_count(), 1) << descent.plan();
  descent.replay();
  EXPECT_TRUE(holds(x, {0.25, -1}));
  descent.replay();
  EXPECT_TRUE(holds(x, {0.203125, -1.75}));
}

TEST_P(Gradients, PassThroughAReplay) {
  const Tensor in = reals({0, 0});
  Tensor out;
  const Graph graph = capture(device(), [&] { out = cat({in * in, in * stop_gradient(in)}); });
  const auto function = [&](const Tensor& x) {
    in.copy_from(x);
    graph.replay();
    return out;
  };
  const Tensor x = reals({1, 2});
  EXPECT_TRUE(holds(slopes(function, x), {3, 6}));
  Tensor gradient;
  capture(device(), [&] { gradient = slopes(function, x * 2); }).replay();
  EXPECT_TRUE(holds(gradient, {6, 12}));
}

TEST_P(Gradients, OfADrawUseThatDraw) {
  const Tensor scale = reals({1, 1, 1});
  ValueAndGradient<Tensor> result;
  const auto draw = [](const Tensor& x) { return (x * randn_like(x)).sum(); };
  const Graph graph = capture(device(), [&] { result = value_and_grad(draw)(scale); });
  for (int replay = 0; replay < 2; ++replay) {
    graph.replay();
    EXPECT_TRUE(is_close(result.gradient.sum(), result.value, 1e-12));
  }
}

TEST_P(Gradients, BelongToTheirThread) {
  const auto function = [](const Tensor& x) {
    Tensor inner;
    std::thread([&] { inner = grad(cube_sum)(tensor({1.0, 2.0})); }).join();
    return x * inner.to(device());
  };
  EXPECT_TRUE(holds(slopes(function, reals({1, 1})), {3, 12}));
}

TEST_P(Gradients, RefuseBadArgumentsAndWorkAfterwards) {
  const Tensor x = reals({1, 2});
  const auto twice = [](const Tensor& y) { return y * 2; };
  const auto refuses = [](const std::function<void()>& call, const std::string& phrase) {
    return fails(call, ErrorCode::invalid_argument, {phrase});
  };
  EXPECT_TRUE(refuses([&] { grad(twice)(x); }, "one floating number, not float64[2]"));
  EXPECT_TRUE(refuses([&] { grad(cube_sum)(indices({1})); }, "floating type, not int64[1]"));
  EXPECT_TRUE(refuses([&] { grad(cube_sum)(Tensor()); }, "undefined"));
  EXPECT_TRUE(refuses([&] { vjp(twice, x, reals({1})); }, "float64[1]"));
  EXPECT_TRUE(refuses([&] { jvp(twice, x, floats({1, 2})); }, "float32[2]"));
  EXPECT_TRUE(refuses([&] { jvp([](const Tensors& y) { return y; }, {x}, {x, x}); }, "not 2"));
  EXPECT_TRUE(refuses(
      [&] {
        vjp([](const Tensors& y) { return y; }, {x}, {x, x});
      },
      "2 cotangents"));
  EXPECT_TRUE(refuses([&] { slopes([](const Tensor& y) { return y.view({3}); }, x); }, "view"));
  EXPECT_EQ(tenon_grad(x.handle(), nullptr, 0), TENON_ERROR_INVALID_ARGUMENT);
  EXPECT_TRUE(mentions(tenon_last_error(), {"no tape"}));
  EXPECT_TRUE(holds(grad(cube_sum)(x), {3, 12}));
}

TEST_P(Gradients, MustEndInTheCaptureThatTheyBeganIn) {
  const Tensor x = reals({1});
  const tenon_tensor* input = x.handle();
  tenon_tensor* made = nullptr;
  capture(device(), [&] { check(tenon_tape_begin(&input, 1, &made)); });
  const Tensor variable(made);
  EXPECT_EQ(tenon_grad(variable.handle(), &made, 1), TENON_ERROR_CAPTURE);
  EXPECT_TRUE(holds(grad(cube_sum)(x), {3}));
}

TEST_P(Gradients, ThroughQuantisedValuesAreRefused) {
  const auto rounded = [](const Tensor& x) { return x * (x * 10).to(DType::int8); };
  EXPECT_TRUE(fails([&] { slopes(rounded, reals({1})); }, ErrorCode::unsupported,
                    {"mul", "quantised", "stop_gradient"}));
}

}  // namespace
}  // namespace tenon::test
