// Winograd's input and output transforms, across a vector of channels at a time.
//
// A tile of kTile outputs a side has kTile + 2 interpolation points, in the order 0, each positive
// point followed by its negation, infinity. The smaller tile's positive point is 1.
#pragma once

#include "backends/cpu/vector/lanes.hpp"
#include "backends/cpu/vector/math.hpp"
#include "backends/cpu/vector/routines.hpp"
#include "backends/cpu/vector/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline constexpr float kNearSquared = kWinogradNear * kWinogradNear;
inline constexpr float kFarSquared = kWinogradFar * kWinogradFar;

// a + factor * b
HWY_INLINE Floats plus(Floats a, float factor, Floats b) {
  return hn::MulAdd(splat(factor), b, a);
}

// For each point, d weighted by the coefficients of the polynomial whose roots are the others.
HWY_INLINE void to_points(Floats (&d)[4]) {
  const Floats middle = d[1];
  d[0] = hn::Sub(d[2], d[0]);
  d[1] = hn::Add(d[2], middle);
  d[2] = hn::Sub(d[2], middle);
  d[3] = hn::Sub(d[3], middle);
}

HWY_INLINE void to_points(Floats (&d)[6]) {
  constexpr float kSum = kNearSquared + kFarSquared;
  constexpr float kProduct = kNearSquared * kFarSquared;
  const Floats near_even = plus(d[4], -kFarSquared, d[2]);
  const Floats near_odd = plus(d[3], -kFarSquared, d[1]);
  const Floats far_even = plus(d[4], -kNearSquared, d[2]);
  const Floats far_odd = plus(d[3], -kNearSquared, d[1]);
  d[0] = plus(plus(d[4], -kSum, d[2]), kProduct, d[0]);
  d[5] = plus(plus(d[5], -kSum, d[3]), kProduct, d[1]);
  d[1] = plus(near_even, kWinogradNear, near_odd);
  d[2] = plus(near_even, -kWinogradNear, near_odd);
  d[3] = plus(far_even, kWinogradFar, far_odd);
  d[4] = plus(far_even, -kWinogradFar, far_odd);
}

// Output i, which replaces m[i], is the sum of m weighted by each point to the power i.
HWY_INLINE void from_points(Floats (&m)[4]) {
  m[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
  m[1] = hn::Add(m[3], hn::Sub(m[1], m[2]));
}

HWY_INLINE void from_points(Floats (&m)[6]) {
  const Floats near_even = hn::Add(m[1], m[2]);
  const Floats near_odd = hn::Mul(hn::Sub(m[1], m[2]), splat(kWinogradNear));
  const Floats far_even = hn::Add(m[3], m[4]);
  const Floats far_odd = hn::Mul(hn::Sub(m[3], m[4]), splat(kWinogradFar));
  m[0] = hn::Add(m[0], hn::Add(near_even, far_even));
  m[1] = hn::Add(near_odd, far_odd);
  m[2] = plus(hn::Mul(near_even, splat(kNearSquared)), kFarSquared, far_even);
  m[3] = plus(plus(m[5], kNearSquared, near_odd), kFarSquared, far_odd);
}

// Applies `transform` to each column of the square that load(row, column) gives, then to each of
// the first `rows` rows, which it hands to store(row, vectors).
template <int kSide, class Load, class Transform, class Store>
HWY_INLINE void transform_square(int rows, Load load, Transform transform, Store store) {
  Floats columns[kSide][kSide];
  for (int column = 0; column < kSide; ++column) {
    TENON_UNROLL
    for (int row = 0; row < kSide; ++row) {
      columns[column][row] = load(row, column);
    }
    transform(columns[column]);
  }
  for (int row = 0; row < rows; ++row) {
    Floats line[kSide];
    TENON_UNROLL
    for (int column = 0; column < kSide; ++column) {
      line[column] = columns[column][row];
    }
    transform(line);
    store(row, line);
  }
}

inline void measure_pixels(const float* const* pixels, int count, const float* gains,
                           std::int64_t channels, std::uint32_t* largest) {
  const Tag<std::int32_t> bits;
  for (int p = 0; p < count; ++p) {
    auto best = hn::Zero(bits);
    for_each_vector<float>(pixels[p] != nullptr ? channels : 0, [&](std::int64_t i, auto part) {
      const Floats weighted = hn::Mul(part.load(pixels[p] + i), part.load(gains + i));
      best = hn::Max(best, hn::BitCast(bits, hn::Abs(weighted)));
    });
    largest[p] = hn::GetLane(hn::MaxOfLanes(bits, best));
  }
}

inline void raise_to_rows(const float* rows, std::int64_t width, std::int64_t count,
                          float* largest) {
  for (std::int64_t row = 0; row < count; ++row) {
    Integers best = bits_of(splat(largest[row]));
    for (std::int64_t i = row * width; i < (row + 1) * width; i += kLanes<float>) {
      best = hn::Max(best, bits_of(hn::Abs(hn::LoadU(Tag<float>(), rows + i))));
    }
    largest[row] = hn::GetLane(from_bits(hn::MaxOfLanes(Tag<std::int32_t>(), best)));
  }
}

template <int kTile>
void transform_input(const float* const* pixels, std::int64_t channels, float* planes,
                     std::int64_t plane_stride) {
  constexpr int kSide = kTile + 2;
  for_each_vector<float>(channels, [=](std::int64_t channel, auto part) {
    const auto load = [&](int row, int column) {
      const float* pixel = pixels[row * kSide + column];
      return pixel != nullptr ? part.load(pixel + channel) : splat(0.0F);
    };
    const auto store = [&](int row, const Floats* line) {
      TENON_UNROLL
      for (int column = 0; column < kSide; ++column) {
        part.store(line[column], planes + (row * kSide + column) * plane_stride + channel);
      }
    };
    transform_square<kSide>(
        kSide, load, [](auto& line) { to_points(line); }, store);
  });
}

template <int kTile>
void transform_output(const float* planes, std::int64_t plane_stride, std::int64_t channels,
                      const Destination<float>* lines, int rows, int columns) {
  constexpr int kSide = kTile + 2;
  for_each_vector<float>(channels, [=](std::int64_t channel, auto part) {
    const auto load = [&](int row, int column) {
      return part.load(planes + (row * kSide + column) * plane_stride + channel);
    };
    const auto store = [&](int row, const Floats* line) {
      const Destination<float> destination = lines[row];
      TENON_UNROLL
      for (int column = 0; column < kTile; ++column) {
        Tile<float, 1, 1> pixel;
        pixel.sums[0][0] = line[column];
        if (column < columns) pixel.store(destination, column, channel, part);
      }
    };
    transform_square<kSide>(
        rows, load, [](auto& line) { from_points(line); }, store);
  });
  for (int row = 0; row < rows; ++row) {
    activate_rows(lines[row], columns, channels);
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
