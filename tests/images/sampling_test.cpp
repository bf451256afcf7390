// GridSample, RoiAlign and DeformConv.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "tests/images/fixture.hpp"

namespace tenon::test {
namespace {

using Point = std::vector<Number>;

// The weighted pixels around a point of one plane, with zeros outside the image.
std::vector<Number> corners(const Array& x, std::int64_t image, std::int64_t channel,
                            const Point& point) {
  std::vector<Number> terms;
  for_each_index(Shape(point.size(), 2), [&](const Index& corner) {
    Index at{image, channel};
    Number weight = 1;
    for (std::size_t d = 0; d < point.size(); ++d) {
      at.push_back(static_cast<std::int64_t>(std::floor(point[d])) + corner[d]);
      weight *=
          at.back() < 0 || at.back() >= x.shape[2 + d] ? 0 : 1 - std::abs(point[d] - at.back());
    }
    terms.push_back(weight == 0 ? 0 : weight * x.at(at));
  });
  return terms;
}

Number between_pixels(const Array& x, std::int64_t image, std::int64_t channel,
                      const Point& point) {
  const std::vector<Number> terms = corners(x, image, channel, point);
  return std::accumulate(terms.begin(), terms.end(), Number{0});
}

Expected grid_sampled(const Array& x, const Array& grid) {
  const Shape positions(grid.shape.begin() + 1, grid.shape.end() - 1);
  const auto value_at = [&](const Index& i) {
    Point point;
    for (std::size_t d = 0; d < positions.size(); ++d) {
      const Index entry =
          joined(joined({i[0]}, space_of(i)), {std::ssize(positions) - 1 - std::ssize(point)});
      point.push_back(((grid.at(entry) + 1) * x.shape[2 + d] - 1) / 2);
    }
    return between_pixels(x, i[0], i[1], point);
  };
  return expect_each(x.dtype, joined({x.shape[0], x.shape[1]}, positions),
                     64 * working_epsilon(x.dtype), value_at);
}

// Three by two bins, with half-pixel coordinates.
Expected roi_aligned(const Array& x, const Array& regions, const Array& images, int samples,
                     bool takes_maximum) {
  const Shape bins{3, 2};
  const auto value_at = [&](const Index& i) -> Number {
    Point start, step;
    Shape counts;
    for (const int d : {0, 1}) {
      const Number bin = (regions.at({i[0], 3 - d}) - regions.at({i[0], 1 - d})) / bins[d];
      counts.push_back(samples > 0 ? samples : std::max<std::int64_t>(std::ceil(bin), 0));
      start.push_back(regions.at({i[0], 1 - d}) - 0.5L + i[2 + d] * bin);
      step.push_back(bin / counts.back());
    }
    std::vector<Number> terms;
    for_each_index(counts, [&](const Index& sample) {
      Point point;
      for (const int d : {0, 1}) {
        const Number at = start[d] + (sample[d] + 0.5L) * step[d];
        if (at < -1 || at > x.shape[2 + d]) return terms.push_back(0);
        point.push_back(std::clamp<Number>(at, 0, x.shape[2 + d] - 1));
      }
      std::ranges::copy(corners(x, images.at({i[0]}), i[1], point), std::back_inserter(terms));
    });
    if (terms.empty()) return 0;
    if (takes_maximum) return std::ranges::max(terms);
    return std::accumulate(terms.begin(), terms.end(), Number{0}) / count_of(counts);
  };
  return expect_each(x.dtype, joined({regions.shape[0], x.shape[1]}, bins),
                     256 * working_epsilon(x.dtype), value_at);
}

class Sampling : public ImageTest {};
TENON_TEST_ON_DEVICES(Sampling);

TEST_P(Sampling, GridsOfAnyRankAgreeWithAPlainReference) {
  const std::pair<Shape, Shape> cases[] = {
      {{2, 40, 5, 7}, {2, 6, 9, 2}},      {{1, 3, 9, 8}, {1, 20, 17, 2}},
      {{2, 13, 9, 9}, {2, 1, 2, 2}},      {{2, 8, 11}, {2, 5, 1}},
      {{1, 8, 3, 4, 5}, {1, 4, 3, 6, 3}}, {{2, 2, 3, 2, 4, 3}, {2, 2, 3, 1, 4, 4}}};
  for (const auto& [image, points] : cases) {
    for (const DType dtype : float_types()) {
      const Array x = random_.any(dtype, image);
      const Array grid = random_.uniform(dtype, points, -1.3, 1.3);
      EXPECT_TRUE(gives({"GridSample", {}, {x, grid}}, grid_sampled(x, grid)));
    }
  }
}

TEST_P(Sampling, APointThatIsFarAwayOrNanReadsNothing) {
  const Array x(DType::float32, {1, 1, 2}, {kInfinity, 5});
  const Array grid(DType::float32, {1, 6, 1}, {kNan, kInfinity, -kInfinity, 1e30, -3e9, 0.5});
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    EXPECT_TRUE(gives({"GridSample", {attribute("mode", mode)}, {x, grid}},
                      Array(x.dtype, {1, 1, 6}, {0, 0, 0, 0, 0, 5})))
        << mode;
  }
}

TEST_P(Sampling, RegionsAgreeWithAPlainReference) {
  // Inside, over an edge, outside, backwards, and many times the image's size.
  const std::vector<Number> edges{1.25, 0.5, 6,   7.75, -3.25, 4, 5,    12.5, 20,  20,
                                  23,   24,  5.5, 5,    2,     1, -101, -70,  150, 63};
  const Array images(DType::int64, {5}, {1, 0, 1, 0, 1});
  for (const std::int64_t channels : {3, 16}) {
    for (const DType dtype : {DType::float16, DType::float32}) {
      const Array x = random_.any(dtype, {2, channels, 11, 12});
      const Array regions(dtype, {5, 4}, edges);
      for (const auto& [samples, mode] :
           {std::pair{2, "avg"}, {2, "max"}, {0, "avg"}, {0, "max"}}) {
        const Messages attributes{attribute("output_height", 3), attribute("output_width", 2),
                                  attribute("sampling_ratio", samples), attribute("mode", mode)};
        EXPECT_TRUE(gives({"RoiAlign", attributes, {x, regions, images}},
                          roi_aligned(x, regions, images, samples, mode == std::string("max"))))
            << samples << ' ' << mode;
      }
    }
  }
}

TEST_P(Sampling, DeformedWindowsAgreeWithAPlainReference) {
  const Shape size{3, 2};
  const Shape positions{4, 7};
  for (const auto& [groups, offset_groups] : {std::pair{1, 1}, {1, 2}, {2, 4}, {4, 1}}) {
    const std::int64_t inputs = 16 / groups;
    const Array x = random_.any(DType::float32, {2, 16, 7, 7});
    const Array weight = random_.any(x.dtype, joined({8, inputs}, size));
    const Array offsets =
        random_.uniform(x.dtype, joined({2, offset_groups * 12}, positions), -2, 2);
    const Array mask = random_.any(x.dtype, joined({2, offset_groups * 6}, positions));
    const Array bias = random_.any(x.dtype, {8});
    const auto value_at = [&, groups = groups, offset_groups = offset_groups](const Index& i) {
      Number sum = bias.values[i[1]];
      for_each_index(joined({inputs}, size), [&](const Index& k) {
        const std::int64_t channel = i[1] / (8 / groups) * inputs + k[0];
        const std::int64_t tap = channel / (16 / offset_groups) * 6 + k[1] * 2 + k[2];
        const Point point{i[2] * 2 - 1 + k[1] + offsets.at({i[0], 2 * tap, i[2], i[3]}),
                          i[3] - 1 + k[2] * 2 + offsets.at({i[0], 2 * tap + 1, i[2], i[3]})};
        sum += weight.at(joined({i[1]}, k)) * mask.at({i[0], tap, i[2], i[3]}) *
               between_pixels(x, i[0], channel, point);
      });
      return sum;
    };
    const Messages attributes{attribute("strides", Shape{2, 1}),
                              attribute("dilations", Shape{1, 2}),
                              attribute("pads", Shape{1, 1, 1, 1}), attribute("group", groups),
                              attribute("offset_group", offset_groups)};
    EXPECT_TRUE(gives({"DeformConv", attributes, {x, weight, offsets, bias, mask}},
                      expect_each(x.dtype, joined({2, 8}, positions), 2e-5, value_at)));
  }
}

// The first is large enough to be taken in blocks of rows.
TEST_P(Sampling, WithWholeOffsetsADeformedWindowIsAConvolution) {
  for (const Shape& shape : {Shape{1, 32, 75, 72}, Shape{2, 4, 7, 8, 7}}) {
    const auto rank = std::ssize(shape) - 2;
    const Tensor x = randn(shape, {}, Generator(1));
    const Tensor weight = randn(joined({4, shape[1]}, Shape(rank, 7)), {}, Generator(2));
    const Tensor offsets =
        ones(joined({shape[0], rank * count_of(Shape(rank, 7))}, space_of(shape)));
    EXPECT_TRUE(is_close(run("DeformConv", kImageOpset, {x, weight, offsets},
                             {attribute("pads", Shape(2 * rank, 3))}),
                         run("Conv", kImageOpset, {x, weight},
                             {attribute("pads", joined(Shape(rank, 2), Shape(rank, 4)))}),
                         1e-5));
  }
}

}  // namespace
}  // namespace tenon::test
