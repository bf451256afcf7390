// Winograd's transform of the weights.
#include <algorithm>
#include <array>
#include <atomic>

#include "backends/cpu/kernels/panels.hpp"
#include "backends/cpu/kernels/winograd.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {
namespace {

constexpr int kTaps = 3;
constexpr int kLargestSide = 6;

// The rounding error of a larger weight would show in outputs where it meets only zeros.
constexpr float kLargestOrdinaryWeight = 0x1p12F;
// A floor on each channel's gain, so that an input that could overflow the transforms is noticed
// even where its weights are zero.
constexpr float kLeastGain = 0x1p-40F;

using Coefficients = std::array<std::array<float, kTaps>, kLargestSide>;

// Row i evaluates the taps, as a polynomial, at point i, and divides by the product of that
// point's distances from the others. See vector/winograd.hpp for the points.
Coefficients evaluation_matrix(int tile) {
  const double near = tile == 2 ? 1 : kWinogradNear;
  const double points[] = {0, near, -near, kWinogradFar, -kWinogradFar};
  const int finite_points = tile + 1;
  Coefficients matrix{};
  for (int i = 0; i < finite_points; ++i) {
    double term = 1;
    for (int other = 0; other < finite_points; ++other) {
      if (other != i) term /= points[i] - points[other];
    }
    for (float& coefficient : matrix[i]) {
      coefficient = static_cast<float>(term);
      term *= points[i];
    }
  }
  matrix[finite_points] = {0, 0, 1};
  return matrix;
}

using Row = std::array<float, kWidestPanel>;

void blend(const std::array<float, kTaps>& factors, const Row (&rows)[kTaps], std::int64_t count,
           float* result) {
  for (std::int64_t i = 0; i < count; ++i) {
    result[i] = factors[0] * rows[0][i] + factors[1] * rows[1][i] + factors[2] * rows[2][i];
  }
}

}  // namespace

bool measure_filters(const Panels<const float>& filters, std::int64_t taps, std::int64_t channels,
                     float* gains) {
  std::atomic<bool> is_ordinary = true;
  const std::int64_t cost = taps * filters.count() * filters[0].width;
  parallel_ranges(channels, cost, [&](std::int64_t begin, std::int64_t end) {
    std::fill(gains + begin, gains + end, kLeastGain);
    for (std::int64_t index = 0; index < filters.count(); ++index) {
      const Panel<const float> panel = filters[index];
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        instruction_set().raise_to_rows(panel.row(tap * channels + begin), panel.width, end - begin,
                                        gains + begin);
      }
    }
    const auto is_small = [](float gain) { return gain <= kLargestOrdinaryWeight; };
    if (!std::all_of(gains + begin, gains + end, is_small)) is_ordinary = false;
  });
  return is_ordinary;
}

void pack_winograd(int tile, Matrix<const float> weight, const Dimensions<1>& taps,
                   std::int64_t channels, std::int64_t outputs, float* packed) {
  const Coefficients matrix = evaluation_matrix(tile);
  const int side = tile + 2;
  const std::int64_t plane_size = Panels<float>::size(channels, outputs);

  const auto pack_row = [&](const Panel<float>& panel, std::int64_t channel) {
    Row window[kTaps][kTaps];
    Cursor<1> tap(taps, 0);
    for (int i = 0; i < kTaps * kTaps; ++i, tap.advance()) {
      Row& row = window[i % kTaps][i / kTaps];
      for (std::int64_t column = 0; column < panel.width; ++column) {
        row[column] = column < panel.columns ? weight.at(channel, panel.first + column)[tap[0]] : 0;
      }
    }
    for (int i = 0; i < side; ++i) {
      Row across[kTaps];
      for (int w = 0; w < kTaps; ++w) {
        blend(matrix[i], window[w], panel.width, across[w].data());
      }
      for (int j = 0; j < side; ++j) {
        blend(matrix[j], across, panel.width, panel.row(channel) + (i * side + j) * plane_size);
      }
    }
  };

  const Panels<float> first_plane(packed, channels, outputs);
  parallel_for(first_plane.count(), INT_MAX, [&](std::int64_t panel, int) {
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      pack_row(first_plane[panel], channel);
    }
  });

  const WinogradWeights parts(tile, channels, outputs);
  const Panels<const float> filters(packed + parts.filters, kTaps * kTaps * channels, outputs);
  const bool is_ordinary = measure_filters(filters, kTaps * kTaps, channels, packed + parts.gains);
  packed[parts.is_ordinary] = is_ordinary ? 1 : 0;
  std::fill_n(packed + parts.zeros, outputs, 0.0F);
}

}  // namespace tenon::cpu
