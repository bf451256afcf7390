// The transforms of Winograd's method along one dimension, across a vector of channels at a time.
#pragma once

#include <array>
#include <cstddef>

#include "backends/cpu/vector/lanes.hpp"
#include "backends/cpu/vector/math.hpp"
#include "backends/cpu/vector/routines.hpp"
#include "backends/cpu/vector/tile.hpp"
#include "backends/cpu/vector/toom_cook.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// Once this is unrolled the weights are constants, and the zeros among them cost nothing.
template <std::size_t kCount>
HWY_INLINE Floats weighted_sum(const std::array<float, kCount>& weights,
                               const Floats (&values)[kCount]) {
  Floats sum = splat(0.0F);
  TENON_UNROLL
  for (std::size_t i = 0; i < kCount; ++i) {
    if (weights[i] != 0) sum = hn::MulAdd(splat(weights[i]), values[i], sum);
  }
  return sum;
}

template <const auto& kMatrix>
void rows_to_planes(const float* const* rows, std::int64_t count, float* planes,
                    std::int64_t plane_stride) {
  constexpr std::size_t kRows = kMatrix[0].size();
  for_each_vector<float>(count, [=](std::int64_t i, auto part) {
    Floats values[kRows];
    TENON_UNROLL
    for (std::size_t row = 0; row < kRows; ++row) {
      values[row] = rows[row] != nullptr ? part.load(rows[row] + i) : splat(0.0F);
    }
    TENON_UNROLL
    for (std::size_t plane = 0; plane < kMatrix.size(); ++plane) {
      part.store(weighted_sum(kMatrix[plane], values), planes + plane * plane_stride + i);
    }
  });
}

template <int kPoints>
void planes_to_outputs(const float* planes, std::int64_t plane_stride, std::int64_t channels,
                       const Destination<float>& destination, int outputs) {
  for_each_vector<float>(channels, [=](std::int64_t channel, auto part) {
    Floats values[kPoints];
    TENON_UNROLL
    for (int plane = 0; plane < kPoints; ++plane) {
      values[plane] = part.load(planes + plane * plane_stride + channel);
    }
    TENON_UNROLL
    for (int output = 0; output < kLineTile; ++output) {
      Tile<float, 1, 1> pixel;
      pixel.sums[0][0] = weighted_sum(ToomCook<kPoints>::kOutputs[output], values);
      if (output < outputs) pixel.store(destination, output, channel, part);
    }
  });
  activate_rows(destination, outputs, channels);
}

template <int kPoints>
inline constexpr LineRoutines kLineRoutines = {rows_to_planes<ToomCook<kPoints>::kFilters>,
                                               rows_to_planes<ToomCook<kPoints>::kInputs>,
                                               planes_to_outputs<kPoints>};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
