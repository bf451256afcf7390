// Resize and adaptive averages, at shapes that reach each way of resampling.
#include <algorithm>
#include <cmath>
#include <utility>

#include "tests/images/fixture.hpp"

namespace tenon::test {
namespace {

struct Resizing {
  std::string mode;
  Shape from;
  Shape to;
  bool antialias = false;
};

const Resizing kResizings[] = {
    {"nearest", {2, 16, 5, 7}, {2, 16, 10, 14}},
    {"nearest", {1, 3, 9, 20}, {1, 3, 4, 67}},
    {"nearest", {2, 8, 33}, {2, 8, 66}},
    {"linear", {2, 40, 5, 6}, {2, 40, 10, 12}},
    {"linear", {1, 21, 3, 17}, {1, 21, 24, 136}},
    {"linear", {1, 5, 19, 47}, {1, 5, 7, 18}},
    {"linear", {2, 2, 1, 1}, {2, 2, 3, 5}},
    {"linear", {1, 9, 13}, {1, 9, 3900}},
    {"linear", {1, 2, 6, 16}, {1, 2, 11, 16}},
    {"linear", {1, 8, 3, 4, 5}, {1, 8, 6, 7, 10}},
    {"linear", {2, 3, 4, 8}, {3, 5, 6, 8}},
    {"cubic", {1, 8, 6, 18}, {1, 8, 13, 41}},
    {"linear", {1, 3, 75, 104}, {1, 3, 8, 17}, true},
    {"cubic", {2, 8, 30, 21}, {2, 8, 9, 32}, true},
};

Number filter_weight(const std::string& mode, Number distance) {
  constexpr Number kA = -0.75;
  const Number d = std::abs(distance);
  if (mode == "linear") return std::max<Number>(1 - d, 0);
  if (d <= 1) return (kA + 2) * d * d * d - (kA + 3) * d * d + 1;
  return d < 2 ? kA * (d * d * d - 5 * d * d + 8 * d - 4) : 0;
}

// With half_pixel coordinates, along one dimension. Nothing is rounded.
Array resized_along(const Array& x, std::size_t dim, const Resizing& resizing) {
  const std::int64_t size = x.shape[dim];
  const Number step = static_cast<Number>(size) / resizing.to[dim];
  const Number stretch = resizing.antialias ? std::max<Number>(step, 1) : 1;
  Shape shape = x.shape;
  shape[dim] = resizing.to[dim];
  const auto value_at = [&](Index i) {
    const Number source = (i[dim] + 0.5L) * step - 0.5L;
    const auto element = [&](Number position) {
      i[dim] = std::clamp<std::int64_t>(position, 0, size - 1);
      return x.at(i);
    };
    if (resizing.mode == "nearest") return element(std::ceil(source - 0.5L - 1e-9L));
    Number sum = 0;
    Number weights = 0;
    for (auto at = static_cast<std::int64_t>(source - 2 * stretch) - 1; at <= source + 2 * stretch;
         ++at) {
      const Number weight = filter_weight(resizing.mode, (at - source) / stretch);
      sum += weight * element(at);
      weights += weight;
    }
    return sum / weights;
  };
  return expect_each(x.dtype, shape, 0, value_at).exact;
}

Expected resized(Array x, const Resizing& resizing) {
  for (std::size_t dim = 0; dim < x.shape.size(); ++dim) {
    if (x.shape[dim] != resizing.to[dim]) x = resized_along(x, dim, resizing);
  }
  if (resizing.mode == "nearest") return x;
  if (x.dtype != DType::uint8) {
    return expect_each(x.dtype, x.shape, 64 * working_epsilon(x.dtype),
                       [&](const Index& i) { return x.at(i); });
  }
  // The last bits of a sum decide which way it goes, if it is near a tie.
  Expected expected = expect_each(x.dtype, x.shape, 0, [&](const Index& i) {
    return std::clamp<Number>(std::round(x.at(i)), 0, UINT8_MAX);
  });
  for (std::int64_t i = 0; i < x.size(); ++i) {
    if (std::abs(x.values[i] - std::floor(x.values[i]) - 0.5L) < 1e-3)
      expected.slack[i] = kAnyValue;
  }
  return expected;
}

class Resampling : public ImageTest {
 protected:
  static Operation resize_of(const Array& x, const Resizing& resizing) {
    const Array sizes(DType::int64, {x.rank()}, {resizing.to.begin(), resizing.to.end()});
    return {"Resize",
            {attribute("mode", resizing.mode.c_str()), attribute("antialias", +resizing.antialias)},
            {x, {}, {}, sizes}};
  }
};
TENON_TEST_ON_DEVICES(Resampling);

TEST_P(Resampling, AgreesWithAPlainReference) {
  DTypes types = float_types();
  types.push_back(DType::uint8);
  for (const Resizing& resizing : kResizings) {
    for (const DType dtype : types) {
      const Array x = random_.any(dtype, resizing.from);
      EXPECT_TRUE(gives(resize_of(x, resizing), resized(x, resizing))) << resizing.mode;
    }
  }
}

TEST_P(Resampling, BytesRoundTiesToEven) {
  const Resizing halving{"linear", {1, 1, 4}, {1, 1, 2}};
  const Array x(DType::uint8, halving.from, {0, 1, 1, 2});
  EXPECT_TRUE(gives(resize_of(x, halving), Array(x.dtype, halving.to, {0, 2})));
}

TEST_P(Resampling, NearestKeepsEveryValue) {
  const Resizing doubling{"nearest", {1, 8, 2, 9}, {1, 8, 4, 18}};
  for (const DType dtype : {DType::float16, DType::float32, DType::int64}) {
    Array x = random_.any(dtype, doubling.from);
    if (dtype != DType::int64) std::ranges::copy(extreme_values(dtype), x.values.begin() + 1);
    x.values[0] = -0.0;
    Expected expected = resized(x, doubling);
    expected.signed_zeros = dtype != DType::int64;
    EXPECT_TRUE(gives(resize_of(x, doubling), expected));
  }
}

// Tripling puts every third output on a pixel, whose neighbour then has no weight.
TEST_P(Resampling, AnInfinityWithNoWeightLeavesNoNan) {
  const Resizing tripling{"linear", {1, 8, 4, 16}, {1, 8, 12, 48}};
  Array x(DType::float32, tripling.from);
  for (std::int64_t channel = 0; channel < 8; ++channel) {
    x.values[x.position({0, channel, 2, 5})] = kInfinity;
  }
  EXPECT_TRUE(
      gives(resize_of(x, tripling), expect_each(x.dtype, tripling.to, 0, [](const Index& i) {
              return std::abs(i[2] - 7) < 3 && std::abs(i[3] - 16) < 3 ? kInfinity : 0;
            })));
}

// Many rows, and one long line.
TEST_P(Resampling, LargeImagesAreLinearWhereTheirInputIs) {
  for (const auto& [shape, dim] :
       {std::pair{Shape{4, 64, 131, 96}, 2}, {Shape{1, 2, 1, 40000}, 3}}) {
    Shape along(4, 1);
    along[dim] = shape[dim];
    const Tensor ramp = arange(shape[dim]).to(DType::float32).view(along).to(device());
    Shape doubled = shape;
    along[dim] = doubled[dim] *= 2;
    const Tensor steps = arange(doubled[dim]).to(DType::float32).view(along).to(device());
    const Tensor wanted = clamp(steps / 2 - 0.25, 0, shape[dim] - 1);
    doubled[3] = 2 * shape[3];
    const Tensor y =
        interpolate(ramp.expand(shape).contiguous(), space_of(doubled), Interpolation::linear);
    EXPECT_EQ(abs(y - wanted).amax().item<float>(), 0) << dim;
  }
}

TEST_P(Resampling, AdaptiveAveragesTakeBinsThatOverlap) {
  for (const auto& [shape, bins] : {std::pair{Shape{2, 8, 7, 10}, Shape{3, 4}},
                                    {{1, 3, 50, 41}, {6, 2}},
                                    {{1, 2, 3, 2}, {5, 7}}}) {
    Array x = random_.any(DType::float32, shape);
    x.values.back() = kInfinity;
    const auto mean = [&, &shape = shape, &bins = bins](const Index& i) {
      Index first(2);
      Shape size(2);
      for (const int d : {0, 1}) {
        first[d] = i[2 + d] * shape[2 + d] / bins[d];
        size[d] = ((i[2 + d] + 1) * shape[2 + d] + bins[d] - 1) / bins[d] - first[d];
      }
      Number sum = 0;
      for_each_index(size, [&](const Index& at) {
        sum += x.at({i[0], i[1], first[0] + at[0], first[1] + at[1]});
      });
      return sum / count_of(size);
    };
    EXPECT_TRUE(matches(adaptive_avg_pool2d(to_tensor(x, device()), bins),
                        expect_each(x.dtype, joined({shape[0], shape[1]}, bins), 1e-6, mean)));
  }
}

}  // namespace
}  // namespace tenon::test
