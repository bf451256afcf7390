// Work large enough to reach the GPU kernels that the op table's shapes do not, checked against the
// CPU. Products take small whole numbers, so every order of summing gives the same bits.
#include <algorithm>
#include <functional>

#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(const Tensors&)>;

constexpr DType kTypes[] = {DType::float16, DType::bfloat16, DType::float32, DType::float64};

class Large : public DeviceTest {
 protected:
  void SetUp() override {
    if (device() == Device::cpu()) GTEST_SKIP() << "the CPU is the reference";
    manual_seed(0);
  }

  static Tensor whole(const Shape& shape) { return floor(rand(shape) * 3) - 1; }

  // The first operand is the input and the others are weights. `roundings` is the error allowed,
  // in units of the type's epsilon times the largest result. The reference is in float32.
  static void expect_as_on_cpu(const Function& function, const Tensors& operands,
                               double roundings = 0) {
    const Tensor wanted = function(operands);
    for (const DType dtype : kTypes) {
      Tensors placed;
      for (const Tensor& operand : operands) {
        placed.push_back(operand.to(device(), dtype));
        if (placed.size() > 1) placed.back().freeze();
      }
      Tensor actual;
      const Graph graph = capture(device(), [&] { actual = function(placed); });
      graph.replay();
      const Tensor rounded = wanted.to(dtype).to(DType::float32);
      const Tensor difference = abs(actual.cpu().to(DType::float32) - rounded);
      const double unit = std::max(epsilon(dtype), epsilon(DType::float32));
      EXPECT_LE(difference.max().item<float>(), roundings * unit * abs(wanted).max().item<float>())
          << graph.plan();
    }
  }
};
TENON_TEST_ON_DEVICES(Large);

TEST_P(Large, ProductsWithBiasAndResidual) {
  const Shape sizes[] = {{8192, 384, 384},   {8192, 768, 512},   {4100, 2312, 136},
                         {40001, 64, 64},    {30000, 256, 72},   {20011, 40, 200},
                         {2048, 2048, 1024}, {128, 384, 1536},   {49, 512, 4608},
                         {1, 1000, 2048},    {16, 32, 30000},    {2000, 1001, 333},
                         {128, 3072, 768},   {9000, 128, 1000},  {10000, 1, 32},
                         {1, 32, 10001},     {1, 1, 70000},      {1, 50257, 67},
                         {8190, 2296, 768},  {4096, 1000, 1000}, {3900, 1496, 520}};
  for (const Shape& size : sizes) {
    const std::int64_t m = size[0];
    const std::int64_t n = size[1];
    const std::int64_t k = size[2];
    const Tensors operands = {whole({m, k}), whole({n, k}), whole({n}), whole({m, n})};
    expect_as_on_cpu([](const Tensors& x) { return linear(x[0], x[1]); }, operands);
    expect_as_on_cpu([](const Tensors& x) { return relu(linear(x[0], x[1], x[2]) + x[3]); },
                     operands);
  }
}

TEST_P(Large, ProductsWithEachActivation) {
  const Tensors operands = {whole({8200, 128}) / 4, whole({520, 128}), whole({520})};
  const std::function<Tensor(const Tensor&)> activations[] = {
      gelu, gelu_tanh, silu, [](const Tensor& x) { return clamp(x, -0.5, 2.0); }};
  for (const auto& activate : activations) {
    expect_as_on_cpu([&](const Tensors& x) { return activate(linear(x[0], x[1], x[2])); }, operands,
                     2);
  }
}

TEST_P(Large, Convolutions) {
  struct Case {
    Shape x, weight;
    Dims stride, padding, dilation;
  };
  const Case cases[] = {{{16, 64, 56, 56}, {64, 64, 3, 3}, 1, 1, 1},
                        {{23, 128, 29, 31}, {136, 128, 3, 3}, 2, 1, 1},
                        {{32, 256, 28, 28}, {512, 256, 1, 1}, 2, 0, 1},
                        {{64, 64, 14, 14}, {256, 64, 1, 1}, 1, 0, 1},
                        {{1, 64, 250, 201}, {72, 64, 2, 3}, {1, 3}, {0, 3, 2, 1}, {3, 2}},
                        {{300, 64, 7, 7}, {256, 64, 3, 3}, 1, 1, 1},
                        {{8, 3, 224, 224}, {64, 3, 7, 7}, 2, 3, 1},
                        {{3, 3, 131, 97}, {32, 3, 3, 3}, 2, 1, 1},
                        {{1, 512, 7, 7}, {512, 512, 3, 3}, 1, 1, 1},
                        {{9, 40, 50, 50}, {48, 40, 3, 3}, 1, 1, 1}};
  for (const Case& c : cases) {
    const auto convolve = [&](const Tensors& x) {
      return relu(conv2d(x[0], x[1], x[2], c.stride, c.padding, c.dilation));
    };
    expect_as_on_cpu(convolve, {whole(c.x), whole(c.weight), whole({c.weight[0]})});
  }
}

TEST_P(Large, Attention) {
  const Shape shapes[] = {{1, 12, 128, 32}, {16, 12, 128, 64}, {16, 12, 128, 32},
                          {3, 8, 700, 64},  {2, 16, 333, 128}, {16, 12, 100, 128}};
  for (const Shape& shape : shapes) {
    for (const bool is_causal : {false, true}) {
      const auto attend = [&](const Tensors& x) {
        return scaled_dot_product_attention(x[0], x[1], x[2], {}, is_causal);
      };
      expect_as_on_cpu(attend, {whole(shape), whole(shape), whole(shape)}, 16);
    }
  }
}

TEST_P(Large, AttentionWithAMaskAndNarrowSharedHeads) {
  const auto attend = [](const Tensors& x) {
    return scaled_dot_product_attention(x[0], x[1], x[2], x[3] * 4);
  };
  for (const std::int64_t depth : {20, 56, 100}) {
    const Shape keys{4, 3, 131, depth};
    expect_as_on_cpu(
        attend, {whole({4, 12, 200, depth}), whole(keys), whole(keys), whole({4, 1, 200, 131})},
        16);
  }
}

// Each row's largest score is outgrown again and again.
TEST_P(Large, AttentionWithScoresThatKeepGrowing) {
  const auto attend = [](const Tensors& x) {
    return scaled_dot_product_attention(x[0], x[1], x[2]);
  };
  const Shape shape{4, 12, 1000, 64};
  const Tensor ramp = floor(arange(shape[2]).to(DType::float32) / 50).unsqueeze(1);
  for (const double slope : {0.25, 4.0}) {
    expect_as_on_cpu(attend, {abs(whole(shape)), whole(shape) + ramp * slope, whole(shape)}, 16);
  }
}

TEST_P(Large, Rows) {
  for (const Shape& shape :
       {Shape{8192, 384},   Shape{4001, 768},  Shape{300, 5001}, Shape{3001, 197},
        Shape{2000, 1001},  Shape{500, 33},    Shape{9, 50257},  Shape{3, 16384},
        Shape{20011, 130},  Shape{9001, 450},  Shape{70, 1027},  Shape{700, 1280},
        Shape{1100, 4096},  Shape{140, 16384}, Shape{3, 130001}, Shape{9001, 128},
        Shape{9001, 256},   Shape{9001, 512},  Shape{3, 1024},   Shape{40003, 32},
        Shape{40001, 63},   Shape{30002, 96},  Shape{1, 127},    Shape{5, 255},
        Shape{5003, 514},   Shape{9001, 48},   Shape{9001, 192}, Shape{9001, 301},
        Shape{150, 128256}, Shape{2, 1000003}}) {
    const Tensors operands = {whole(shape), whole({shape[1]}), whole({shape[1]})};
    expect_as_on_cpu([&](const Tensors& x) { return layer_norm(x[0], shape[1], x[1], x[2]); },
                     operands, 16);
    expect_as_on_cpu([](const Tensors& x) { return softmax(x[0]); }, operands, 16);
    expect_as_on_cpu([](const Tensors& x) { return log_softmax(x[0] * 20); }, operands, 16);
  }
}

TEST_P(Large, RowsMayStartElsewhereInAQuadThanTheirResults) {
  for (const std::int64_t length : {61, 197, 384, 1001, 5001}) {
    const auto normalize = [&](const Tensors& x) {
      return layer_norm(x[0].slice(1, 1, length + 1), length, x[1], x[2]);
    };
    expect_as_on_cpu(normalize, {whole({1003, length + 3}), whole({length}), whole({length})}, 16);
  }
}

TEST_P(Large, RowsOfEqualValuesNormaliseToZero) {
  for (const std::int64_t length : {41, 197, 384, 1001, 5001}) {
    const Tensor x = (randint(1, 1000, {500, 1}) + zeros({length})).to(device());
    EXPECT_EQ(abs(layer_norm(x, length)).max().item<float>(), 0) << length;
  }
}

TEST_P(Large, ALongRowMayStartWithMaskedValues) {
  const Tensor x = randn({2, 30001});
  x.slice(1, 0, 20000).fill(-kInfinity);
  EXPECT_TRUE(is_close(softmax(x.to(device())).cpu(), softmax(x), 1e-5));
}

TEST_P(Large, FusedProgramsWithComparisonsAndBroadcasting) {
  const auto program = [](const Tensors& x) {
    const Tensor shifted = x[0] * x[1] + x[2];
    return where(shifted > x[0], shifted - x[1], where(x[2] == 0, abs(shifted), x[0] * 3));
  };
  for (const Shape& shape : {Shape{301, 1001}, Shape{2000, 1024}, Shape{1, 1500001},
                             Shape{100001, 21}, Shape{400000, 3}}) {
    const Tensors operands = {whole(shape), whole({shape[1]}), whole({shape[0], 1})};
    expect_as_on_cpu(program, operands);

    for (const DType dtype : {DType::int32, DType::int64}) {
      Tensors integers;
      for (const Tensor& operand : operands) {
        integers.push_back(operand.to(device(), dtype));
      }
      Tensor actual;
      capture(device(), [&] { actual = program(integers); }).replay();
      EXPECT_TRUE(is_close(actual.cpu(), program(operands).to(dtype), 0));
    }
  }
}

TEST_P(Large, FusedProgramsLoadAndStoreNarrowTypes) {
  const auto program = [](const Tensor& mask, const Tensor& x, const Tensor& y) {
    const Tensor chosen = where(mask, x, y) * 2;
    return Tensors{chosen, chosen > y};
  };
  for (const Shape& shape : {Shape{301, 1001}, Shape{2000, 1024}, Shape{1, 1500001}}) {
    for (const DType dtype : {DType::int8, DType::int16, DType::float16}) {
      const Tensor mask = rand(shape) < 0.5;
      const Tensor x = whole(shape).to(dtype);
      const Tensor y = whole({shape[1]}).to(dtype);
      const Tensors placed = {mask.to(device()), x.to(device()), y.to(device())};
      Tensors actual;
      capture(device(), [&] { actual = program(placed[0], placed[1], placed[2]); }).replay();
      const Tensors wanted = program(mask, x, y);
      EXPECT_TRUE(is_close(actual[0].cpu(), wanted[0], 0));
      EXPECT_TRUE(is_close(actual[1].cpu(), wanted[1], 0));
    }
  }
}

TEST_P(Large, FusedProgramsWithLogic) {
  const auto program = [](const Tensors& x) {
    const Tensor either = logical_or(x[0] > 0, logical_not(x[1] < 0));
    const Tensor one = logical_xor(x[0] == x[1], x[2].to(DType::boolean));
    return where(logical_and(either, one), x[0], x[2] + 2);
  };
  for (const Shape& shape : {Shape{3, 5, 7}, Shape{67, 131, 61}, Shape{66, 130, 64}}) {
    expect_as_on_cpu(program, {whole(shape), whole({shape[0], 1, shape[2]}), whole({shape[1], 1})});
  }
}

TEST_P(Large, ProgramsUpdateOnlyTheViewThatTheyAreGiven) {
  for (const std::int64_t step : {1, 3}) {
    const auto update = [&](const Tensors& x) {
      Tensor y = x[0] + 1;
      y.slice(1, 1, 1000, step) += x[0].slice(1, 2, 1001, step) * 2;
      return y;
    };
    expect_as_on_cpu(update, {whole({1500, 1004})});
  }
}

// Further than the offsets of one launch may reach.
TEST_P(Large, ProgramsTakeRowsThatLieFarApart) {
  const Tensor x = whole({3, 1001}).to(DType::int8);
  const Tensor rows = empty({3, (1 << 29) + 4}, {device(), DType::int8}).slice(1, 0, 1001);
  rows.copy_from(x);
  rows *= rows + 2;
  EXPECT_TRUE(is_close(rows.cpu(), x * (x + 2), 0));
}

TEST_P(Large, Sums) {
  for (const std::int64_t dim : {0, 1}) {
    expect_as_on_cpu([&](const Tensors& x) { return x[0].sum({dim}); }, {whole({3001, 2004})});
  }
  expect_as_on_cpu([](const Tensors& x) { return x[0].sum(); }, {whole({5000004})});
}

TEST_P(Large, ScattersToFewAndManyTargets) {
  constexpr std::int64_t kUpdates = 10000;
  for (const std::int64_t targets : {100, 5000}) {
    const Tensor indices = randint(-targets, targets, {kUpdates});
    const Tensor on_device = indices.to(device());
    const auto add = [&](const Tensors& x) {
      return index_add(x[0], 0, x[0].device() == device() ? on_device : indices, x[1]);
    };
    expect_as_on_cpu(add, {whole({targets, 2}), whole({kUpdates, 2})});
  }
}

// More steps than one kernel takes, which fill anything from a lane to most of the GPU.
TEST_P(Large, SmallStepsThatNeedEachOther) {
  for (const std::int64_t rows : {1, 100, 500, 513, 10000, 16384}) {
    const Tensor groups = randint(-50, 50, {rows});
    const Tensor placed_groups = groups.to(device());
    const auto body = [&](const Tensors& x) {
      const Tensor& indices = x[0].device() == device() ? placed_groups : groups;
      const Tensor scores = sign(matmul(x[0], x[1]) + index_select(x[2], 0, indices));
      const Tensor by_group = sign(index_add(x[2], 0, indices, scores));
      const Tensor by_column = sign(matmul(scores, x[0]));
      Tensor total = sign(scores.sum()) + (by_group * x[2]).sum();
      for (int round = 0; round < 5; ++round) {
        total = sign((by_column * total + x[1]).sum()) + sign((by_group - total).sum());
      }
      return cat({by_group + total, by_column - total, scores * total}, 0);
    };
    expect_as_on_cpu(body, {whole({rows, 24}), whole({24}), whole({50})});
  }
}

TEST_P(Large, Pooling) {
  const Tensors operands = {whole({4, 64, 57, 55})};
  const auto channels_last = [](const Tensor& x) {
    return permute(permute(x, {0, 2, 3, 1}).contiguous(), {0, 3, 1, 2});
  };
  expect_as_on_cpu([&](const Tensors& x) { return max_pool2d(channels_last(x[0]), 3, 2, 1); },
                   operands);
}

}  // namespace
}  // namespace tenon::test
