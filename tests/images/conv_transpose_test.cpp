// Transposed convolutions of every stride, window, dilation, padding and count of groups.
#include <algorithm>
#include <cmath>

#include "tests/images/fixture.hpp"

namespace tenon::test {
namespace {

struct Transposition {
  Shape input;
  std::int64_t outputs;  // In each group.
  Shape size;
  Shape stride;
  Shape dilation;
  Shape pads;
  Shape output_padding;
  int groups = 1;

  Shape weight() const { return joined({input[1], outputs}, size); }

  Shape output() const {
    Shape shape{input[0], outputs * groups};
    for (std::size_t d = 0; d < size.size(); ++d) {
      shape.push_back((input[2 + d] - 1) * stride[d] + (size[d] - 1) * dilation[d] + 1 - pads[d] -
                      pads[size.size() + d] + output_padding[d]);
    }
    return shape;
  }

  Operation of(const Array& x, const Array& weight, const Array& bias) const {
    return {
        "ConvTranspose",
        {attribute("strides", stride), attribute("dilations", dilation), attribute("pads", pads),
         attribute("output_padding", output_padding), attribute("group", groups)},
        {x, weight, bias}};
  }

  // Each input adds its share to the outputs.
  Expected expected(const Array& x, const Array& weight, const Array& bias) const {
    const double slack = 32 * working_epsilon(x.dtype) * std::sqrt(input[1]);
    Expected y =
        expect_each(x.dtype, output(), slack, [&](const Index& i) { return bias.values[i[1]]; });
    Index to(input.size());
    for_each_index(input, [&](const Index& from) {
      std::int64_t next_weight = from[1] * outputs * count_of(size);
      for_each_index(joined({outputs}, size), [&](const Index& tap) {
        const Number term = x.at(from) * weight.values[next_weight++];
        to[0] = from[0];
        to[1] = from[1] / (input[1] / groups) * outputs + tap[0];
        for (std::size_t d = 0; d < size.size(); ++d) {
          to[2 + d] = from[2 + d] * stride[d] + tap[1 + d] * dilation[d] - pads[d];
          if (to[2 + d] < 0 || to[2 + d] >= y.exact.shape[2 + d]) return;
        }
        y.exact.values[y.exact.position(to)] += term;
      });
    });
    return y;
  }
};

const Transposition kLayers[] = {
    {{2, 8, 4, 5}, 32, {4, 4}, {2, 2}, {1, 1}, {1, 1, 1, 1}, {0, 0}},
    {{1, 8, 5, 4}, 32, {3, 3}, {2, 2}, {1, 1}, {1, 1, 1, 1}, {1, 1}},
    {{2, 64, 6, 5}, 3, {3, 3}, {2, 2}, {1, 1}, {1, 0, 1, 1}, {1, 0}},
    {{3, 16, 1, 1}, 8, {4, 4}, {1, 1}, {1, 1}, {0, 0, 0, 0}, {0, 0}},
    {{1, 40, 2}, 8, {50}, {1}, {1}, {3, 0}, {0}},
    {{1, 80, 2, 3, 2}, 2, {3, 2, 3}, {2, 1, 2}, {1, 1, 1}, {1, 0, 0, 0, 0, 1}, {0, 0, 1}},
    {{1, 16, 21}, 1, {3}, {2}, {1}, {1, 1}, {1}, 16},
    {{1, 3, 3, 4}, 1, {16, 16}, {8, 8}, {1, 1}, {4, 4, 4, 4}, {0, 0}, 3},
    {{1, 2, 2}, 2, {2}, {1 << 30}, {1}, {1, 1 << 30}, {2}},
};

class TransposedConvolutions : public ImageTest {
 protected:
  testing::AssertionResult agrees(const Transposition& layer, DType dtype, bool in_each_layout) {
    const Array x = random_.any(dtype, layer.input);
    const Array weight = random_.any(dtype, layer.weight());
    const Array bias = random_.any(dtype, {layer.outputs * layer.groups});
    const Expected expected = layer.expected(x, weight, bias);
    if (in_each_layout) return gives(layer.of(x, weight, bias), expected);
    return matches(run_in_layouts(layer.of(x, weight, bias), false, false), expected);
  }
};
TENON_TEST_ON_DEVICES(TransposedConvolutions);

TEST_P(TransposedConvolutions, CommonAndExtremeLayersAgreeWithAPlainReference) {
  for (const Transposition& layer : kLayers) {
    EXPECT_TRUE(agrees(layer, DType::float32, /*in_each_layout=*/true));
    // Without epilogues, a backend rounds each sum before it adds the bias.
    if (spells_out()) continue;
    EXPECT_TRUE(agrees(layer, DType::float16, /*in_each_layout=*/true));
  }
}

TEST_P(TransposedConvolutions, RandomOnesDoToo) {
  for (int trial = 0; trial < 150; ++trial) {
    const int groups = static_cast<int>(random_.pick(1, 2));
    Transposition layer{{random_.pick(1, 2), groups * random_.pick(1, 3)},
                        trial % 8 == 0 ? 32 : random_.pick(1, 3)};
    layer.groups = groups;
    for (int dim = 0; dim <= trial % 2; ++dim) {
      layer.input.push_back(random_.pick(1, 5));
      layer.size.push_back(random_.pick(1, 5));
      layer.stride.push_back(random_.pick(1, 4));
      layer.dilation.push_back(trial % 3 == 0 ? random_.pick(1, 4) : 1);
      layer.pads = joined(layer.pads, {random_.pick(0, 3), random_.pick(0, 3)});
      layer.output_padding.push_back(random_.pick(0, 3));
    }
    if (std::ranges::min(layer.output()) < 1) continue;
    EXPECT_TRUE(agrees(layer, DType::float32, /*in_each_layout=*/false)) << "trial " << trial;
  }
}

TEST_P(TransposedConvolutions, AnInfinityReachesOnlyItsOwnOutputs) {
  const Transposition layer{{1, 1, 4}, 1, {3}, {2}, {1}, {1, 1}, {0}};
  const Array bias(DType::float32, {1});
  const Array x(DType::float32, layer.input, {1, 2, 3, 4});
  const Array weight(DType::float32, layer.weight(), {1, 2, 3});
  for (std::size_t i = 0; i < 3; ++i) {
    Array large_x = x;
    Array large_weight = weight;
    large_x.values[i] = large_weight.values[i] = kInfinity;
    EXPECT_TRUE(gives(layer.of(large_x, weight, bias), layer.expected(large_x, weight, bias)));
    if (i != 1) continue;  // The other taps also meet the padding.
    EXPECT_TRUE(gives(layer.of(x, large_weight, bias), layer.expected(x, large_weight, bias)));
  }
}

}  // namespace
}  // namespace tenon::test
