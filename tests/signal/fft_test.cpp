// Fourier transforms against their definition, summed in long double.
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <vector>

#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

// Of the largest result. That of float32 is one rounding.
constexpr double kFloat64Error = 3e-15;
constexpr double kFloat32Error = 6e-8;

// Every `step`-th of the first bins of x[frames, length, 1 or 2], as float64 [frames, bins, 2].
Tensor plain_dft(const Tensor& x, std::int64_t bins, bool is_inverse, std::int64_t step = 1) {
  using Complex = std::complex<long double>;
  const std::int64_t length = x.size(1);
  const std::int64_t parts = x.size(2);
  const std::vector<double> values = x.to(DType::float64).to_vector<double>();
  const long double turn = (is_inverse ? 2 : -2) * std::numbers::pi_v<long double>;
  std::vector<Complex> roots(length);
  for (std::int64_t k = 0; k < length; ++k) {
    roots[k] = std::polar(is_inverse ? 1.0L / length : 1.0L, turn * k / length);
  }
  std::vector<double> result;
  for (std::int64_t frame = 0; frame < x.size(0); ++frame) {
    for (std::int64_t k = 0; k < bins; k += step) {
      Complex total;
      for (std::int64_t j = 0; j < length; ++j) {
        const double* sample = &values[(frame * length + j) * parts];
        total += Complex(sample[0], parts == 2 ? sample[1] : 0) * roots[j * k % length];
      }
      result.push_back(static_cast<double>(total.real()));
      result.push_back(static_cast<double>(total.imag()));
    }
  }
  return tensor(result).view({x.size(0), -1, 2});
}

testing::AssertionResult is_near(const Tensor& actual, const Tensor& wanted) {
  const double error = actual.dtype() == DType::float64 ? kFloat64Error : kFloat32Error;
  return is_close(actual.cpu().to(DType::float64), wanted.cpu().to(DType::float64), error);
}

class Fft : public ModelTest {
 protected:
  // Long transforms are compared with the definition at a few bins, and are inverted whole.
  void check_all_forms(std::int64_t frames, std::int64_t length, DType dtype = DType::float64) {
    SCOPED_TRACE(testing::Message() << frames << " frames of " << length);
    const std::int64_t step = length <= 256 ? 1 : length / 7 + 1;
    const auto sampled = [&](const Tensor& y) { return y.slice(1, 0, length, step); };
    const Tensor x = input({frames, length, 2}, dtype);
    EXPECT_TRUE(is_near(sampled(fft(x)), plain_dft(x, length, false, step)));
    EXPECT_TRUE(is_near(sampled(ifft(x)), plain_dft(x, length, true, step)));

    const Tensor real = x.narrow(2, 1, 1);
    EXPECT_TRUE(is_near(sampled(ifft(real)), plain_dft(real, length, true, step)));
    const Tensor half = rfft(real.squeeze(2));
    EXPECT_TRUE(is_near(sampled(half), plain_dft(real, length / 2 + 1, false, step)));
    if (dtype != DType::float64) return;
    EXPECT_LT(abs(ifft(fft(x)) - x).max().item<double>(), 2 * kFloat64Error);
    EXPECT_LT(abs(irfft(half, length) - real.squeeze(2)).max().item<double>(), 2 * kFloat64Error);
  }
};
TENON_TEST_ON_DEVICES(Fft);

TEST_P(Fft, EveryShortLength) {
  for (std::int64_t length = 1; length <= 66; ++length) {
    check_all_forms(1 + length % 3, length);
  }
}

TEST_P(Fft, LargeRadicesAndPrimesPastThem) {
  for (const std::int64_t length : {121, 127, 131, 254, 262, 1009, 127 * 113, 10'007}) {
    check_all_forms(2, length);
  }
}

TEST_P(Fft, LengthsAroundWhatATileOrABlockHolds) {
  for (const std::int64_t length : {1024, 1458, 2048, 2050, 2187, 4096, 4100, 6144}) {
    check_all_forms(length == 2048 ? 5 : 2, length);
  }
}

TEST_P(Fft, OneLongTransform) {
  check_all_forms(1, 44'100);
  check_all_forms(1, 1 << 17);
}

TEST_P(Fft, ManyShortFrames) {
  check_all_forms(1003, 20, DType::float32);
  check_all_forms(403, 400, DType::float32);
  check_all_forms(9, 131, DType::float32);
}

TEST_P(Fft, FramesDoNotMix) {
  const Tensor x = input({9, 20});
  const Tensor spoilt = x.clone();
  spoilt[4].fill(NAN);
  spoilt[5].fill(1e30);
  EXPECT_TRUE(is_close(rfft(spoilt).narrow(0, 0, 4), rfft(x).narrow(0, 0, 4)));
  EXPECT_TRUE(is_close(rfft(spoilt).narrow(0, 6, 3), rfft(x).narrow(0, 6, 3)));
  EXPECT_TRUE(all(isnan(rfft(spoilt)[4].select(1, 0))).item<bool>());
}

TEST_P(Fft, TheEndsOfARealSpectrumHaveAPhaseOfZeroOrPi) {
  for (const std::int64_t length : {20, 262, 6000}) {
    const Tensor ends = rfft(input({7, length})).slice(1, 0, length, length / 2);
    EXPECT_TRUE(all(1 / ends.select(2, 1) == INFINITY).item<bool>()) << length;
  }
}

TEST_P(Fft, TheInverseOfHalfIgnoresImpossibleParts) {
  for (const std::int64_t length : {8, 9, 262}) {
    const Tensor half = input({2, length / 2 + 1, 2}, DType::float64);
    const Tensor mirror = flip(half.slice(1, 1, (length + 1) / 2), 1) * floats({1, -1});
    const Tensor whole = plain_dft(cat({half, mirror}, 1), length, true);
    EXPECT_TRUE(is_near(irfft(half, length), whole.select(2, 0))) << length;
  }
}

TEST_P(Fft, TheLengthCutsOrPads) {
  const Tensor x = input({3, 10, 2}, DType::float64);
  EXPECT_TRUE(is_near(fft(x, 6), plain_dft(x.narrow(1, 0, 6), 6, false)));
  EXPECT_TRUE(is_near(ifft(x, 15), plain_dft(pad(x, {0, 0, 0, 5}), 15, true)));
  EXPECT_EQ(irfft(x).shape(), (Shape{3, 18}));
  EXPECT_TRUE(is_close(irfft(x, 30), irfft(pad(x, {0, 0, 0, 6}))));
  EXPECT_TRUE(is_close(irfft(x, 6), irfft(x.narrow(1, 0, 4))));
  EXPECT_TRUE(holds(rfft(input({0}), 2), {0, 0, 0, 0}));
  EXPECT_EQ(rfft(input({0, 8})).shape(), (Shape{0, 5, 2}));
}

TEST_P(Fft, AnyDimensionRankAndType) {
  const Tensor x = input({12, 5, 2}, DType::float64);
  EXPECT_TRUE(is_near(fft(x, {}, 0), plain_dft(x.transpose(0, 1), 12, false).transpose(0, 1)));
  EXPECT_TRUE(is_close(fft(x, {}, -2), fft(x, {}, 0)));
  EXPECT_TRUE(is_close(rfft(x, {}, 1), rfft(x.transpose(1, 2)).transpose(1, 2)));
  const Tensor deep = input({2, 1, 2, 1, 2, 1, 2, 1, 6, 2});
  EXPECT_TRUE(is_close(fft(deep).view({16, 6, 2}), fft(deep.view({16, 6, 2}))));
  EXPECT_TRUE(is_close(rfft(arange(4).to(device())), tensor<float>({6, 0, -2, 2, -2, 0}, {3, 2})));
  const Tensor halves = input({30}, DType::float16);
  EXPECT_TRUE(is_close(rfft(halves), rfft(halves.to(DType::float32)).to(DType::float16)));
}

TEST_P(Fft, Replays) {
  for (const std::int64_t length : {400, 131}) {
    const Tensor x = input({3, length});
    Tensor y;
    const Graph graph = capture(device(), [&] { y = rfft(x.t().contiguous(), {}, 0); });
    x.copy_from(input({3, length}));
    graph.replay();
    EXPECT_TRUE(is_near(y.transpose(0, 1), plain_dft(x.unsqueeze(2), length / 2 + 1, false)));
  }
}

TEST_P(Fft, RefusesWhatItCannotTransform) {
  const auto rejects = [](const auto& call, const Names& phrases) {
    return fails(call, ErrorCode::invalid_argument, phrases);
  };
  EXPECT_TRUE(rejects([&] { fft(input({4, 3})); }, {"fft", "[4, 3]", "1 or 2"}));
  EXPECT_TRUE(rejects([&] { ifft(input({4, 2}), 0); }, {"ifft", "at least 1"}));
  EXPECT_TRUE(rejects([&] { irfft(input({1, 2})); }, {"irfft", "at least 1"}));
  EXPECT_TRUE(rejects([&] { rfft(input({})); }, {"rfft", "dimension"}));
}

TEST_P(Fft, AShortTimeTransformTakesAnyNumberOfFrames) {
  constexpr std::int64_t kHop = 7;
  const Tensor window = input({20}).cpu();
  const Model model = load({{untyped("x")},
                            {untyped("y")},
                            {node("STFT", {"x", "hop", "window"}, {"y"})},
                            {weight("hop", tensor(kHop)), weight("window", window)}});
  for (const std::int64_t samples : {100, 230, 20, 77, 1500}) {
    const Tensor x = input({2, samples, 1});
    std::vector<Tensor> frames;
    for (std::int64_t first = 0; first + 20 <= samples; first += kHop) {
      frames.push_back(x.cpu().narrow(1, first, 20).to(DType::float64) * window.unsqueeze(1));
    }
    const Tensor wanted = plain_dft(stack(frames, 1).flatten(0, 1), 11, false);
    EXPECT_TRUE(is_near(model.run({x}).at(0), wanted.view({2, -1, 11, 2}))) << samples;
  }
}

TEST_P(Fft, OneModelTakesLengthsOfEveryKind) {
  const Model model = load({{untyped("x")}, {untyped("y")}, {node("DFT", {"x"}, {"y"})}});
  for (const std::int64_t length : {12, 131, 137, 30, 139, 64, 263, 32, 149}) {
    const Tensor x = input({2, length, 1}, DType::float64);
    EXPECT_TRUE(is_near(model.run({x}).at(0), plain_dft(x, length, false))) << length;
  }
}

}  // namespace
}  // namespace tenon::test
