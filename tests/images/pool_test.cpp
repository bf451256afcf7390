// Pools of each type and layout, with the places of their maxima, and windows that are split.
#include <algorithm>
#include <cmath>

#include "tests/images/fixture.hpp"

namespace tenon::test {
namespace {

struct Sliding {
  Shape input;
  Shape size;
  Shape stride;
  Shape pads;  // Before and after alike.
  Shape dilation;
  bool ceil_mode = false;

  Messages attributes() const {
    return {attribute("kernel_shape", size), attribute("strides", stride),
            attribute("pads", joined(pads, pads)), attribute("dilations", dilation),
            attribute("ceil_mode", +ceil_mode)};
  }

  Shape output() const {
    Shape shape = input;
    for (std::size_t d = 0; d < size.size(); ++d) {
      const std::int64_t room = input[2 + d] + 2 * pads[d] - (size[d] - 1) * dilation[d] - 1;
      shape[2 + d] = (room + (ceil_mode ? stride[d] - 1 : 0)) / stride[d] + 1;
    }
    return shape;
  }

  // The positions in x that the window of an output covers, in order.
  Index covered(const Array& x, const Index& output) const {
    Index positions;
    Index at = output;
    for_each_index(size, [&](const Index& tap) {
      for (std::size_t d = 0; d < size.size(); ++d) {
        at[2 + d] = output[2 + d] * stride[d] - pads[d] + tap[d] * dilation[d];
        if (at[2 + d] < 0 || at[2 + d] >= input[2 + d]) return;
      }
      positions.push_back(x.position(at));
    });
    return positions;
  }
};

const Sliding kSlidings[] = {
    {{2, 40, 9, 11}, {3, 3}, {2, 2}, {1, 1}, {1, 1}},
    {{1, 3, 6, 75}, {3, 3}, {1, 1}, {1, 1}, {1, 1}},
    {{1, 19, 8, 41}, {2, 2}, {2, 2}, {0, 0}, {1, 1}, true},
    {{2, 2, 9, 50}, {2, 11}, {3, 12}, {1, 5}, {2, 1}},
    {{1, 8, 5, 6, 7}, {2, 3, 3}, {2, 1, 2}, {1, 1, 0}, {1, 1, 2}},
    {{1, 1, 17, 40}, {9, 13}, {1, 1}, {4, 6}, {1, 1}},
    {{1, 2, 6, 7, 9}, {5, 5, 5}, {1, 1, 1}, {2, 2, 2}, {1, 1, 1}},
    {{1, 2, 400}, {157}, {2}, {100}, {1}, true},
    {{1, 1, 300}, {41}, {1}, {3}, {1}},
};

// NaN wins, and of equals the first.
std::int64_t first_maximum(const Array& x, const Index& positions) {
  return *std::ranges::max_element(positions, [&](std::int64_t a, std::int64_t b) {
    return !std::isnan(x.values[a]) && !(x.values[b] <= x.values[a]);
  });
}

class Pools : public ImageTest {};
TENON_TEST_ON_DEVICES(Pools);

TEST_P(Pools, FindEachMaximumAndItsFirstPlace) {
  for (const Sliding& sliding : kSlidings) {
    for (const DType dtype :
         {DType::float16, DType::float32, DType::float64, DType::int8, DType::uint8}) {
      // Whole numbers, so that there are ties.
      const std::int64_t least = dtype == DType::uint8 ? 0 : INT8_MIN;
      Array x = random_.whole(dtype, sliding.input, least, least + UINT8_MAX);
      if (epsilon(dtype) > 0) {
        std::fill_n(x.values.begin(), x.size() / 4, -kInfinity);
        x.values[x.size() / 2] = x.values[x.size() / 2 + 1] = kNan;
      }
      const Expected places = expect_each(DType::int64, sliding.output(), 0, [&](const Index& i) {
        return first_maximum(x, sliding.covered(x, i));
      });
      const Expected maxima = expect_each(dtype, sliding.output(), 0, [&](const Index& i) {
        return x.values[static_cast<std::size_t>(places.exact.at(i))];
      });
      EXPECT_TRUE(gives({"MaxPool", sliding.attributes(), {x}}, maxima));
      EXPECT_TRUE(gives({"MaxPool", sliding.attributes(), {x}, 1}, places));
    }
  }
}

TEST_P(Pools, AverageWhatTheyCover) {
  for (const Sliding& sliding : kSlidings) {
    for (const DType dtype : {DType::bfloat16, DType::float32, DType::float64}) {
      const Array x = random_.any(dtype, sliding.input);
      for (const bool counts_padding : {false, !sliding.ceil_mode}) {
        const auto mean = [&](const Index& i) {
          const Index positions = sliding.covered(x, i);
          Number sum = 0;
          for (const std::int64_t position : positions) {
            sum += x.values[position];
          }
          return sum / (counts_padding ? count_of(sliding.size) : std::ssize(positions));
        };
        Messages attributes = sliding.attributes();
        attributes.push_back(attribute("count_include_pad", +counts_padding));
        EXPECT_TRUE(gives({"AveragePool", attributes, {x}},
                          expect_each(dtype, sliding.output(), 4 * working_epsilon(dtype), mean)));
      }
    }
  }
}

TEST_P(Pools, AWindowOfPaddingAloneHasNoPlace) {
  const Messages straddling{attribute("kernel_shape", Shape{2}), attribute("dilations", Shape{2}),
                            attribute("pads", Shape{1, 1})};
  const std::vector<Tensor> best =
      run_for(2, "MaxPool", kImageOpset, {ones({1, 2, 1}, DType::int8)}, straddling);
  EXPECT_TRUE(holds(best.at(0), {INT8_MIN, INT8_MIN}));
  EXPECT_TRUE(holds(best.at(1), {-1, -1}));
}

}  // namespace
}  // namespace tenon::test
