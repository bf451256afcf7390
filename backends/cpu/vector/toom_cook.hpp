// The matrices of Toom-Cook correlation, for 4 outputs from kPoints inputs and kPoints - 3 taps:
//
//   outputs = kOutputs * ((kFilters * taps) .* (kInputs * inputs))
#pragma once

#include <array>

#include "backends/cpu/vector/routines.hpp"

namespace tenon::cpu {

template <int kRows, int kColumns>
using Transform = std::array<std::array<float, kColumns>, kRows>;

// The last point is infinity. Of the eighths up to 3, these magnify rounding errors least: 2.2, 3.0
// and 4.4 times, where Winograd's larger square tile does so 4.8 times.
template <int kPoints>
constexpr std::array<double, kPoints - 1> finite_points() {
  if constexpr (kPoints == 6)
    return {0, kWinogradNear, -kWinogradNear, kWinogradFar, -kWinogradFar};
  if constexpr (kPoints == 7) return {0.25, -0.25, 0.875, -0.875, 1.75, -1.75};
  if constexpr (kPoints == 8) return {0, 0.5, -0.5, 1, -1, 2, -2};
}

// Row p holds the coefficients of the polynomial whose roots are the other finite points.
template <int kPoints>
constexpr Transform<kPoints, kPoints> input_transform() {
  const auto points = finite_points<kPoints>();
  Transform<kPoints, kPoints> matrix{};
  for (int p = 0; p < kPoints; ++p) {
    matrix[p][0] = 1;
    for (int root = 0; root < kPoints - 1; ++root) {
      for (int power = kPoints - 1; power >= 0 && root != p; --power) {
        const float lower = power > 0 ? matrix[p][power - 1] : 0;
        matrix[p][power] = static_cast<float>(lower - points[root] * matrix[p][power]);
      }
    }
  }
  return matrix;
}

// Row p evaluates the taps, as a polynomial, at point p, and divides by the product of that
// point's distances from the others.
template <int kPoints, int kTaps = kPoints - kLineTile + 1>
constexpr Transform<kPoints, kTaps> filter_transform() {
  const auto points = finite_points<kPoints>();
  Transform<kPoints, kTaps> matrix{};
  for (int p = 0; p < kPoints - 1; ++p) {
    double term = 1;
    for (int other = 0; other < kPoints - 1; ++other) {
      if (other != p) term /= points[p] - points[other];
    }
    for (float& coefficient : matrix[p]) {
      coefficient = static_cast<float>(term);
      term *= points[p];
    }
  }
  matrix.back().back() = 1;
  return matrix;
}

// Row i holds each point to the power i.
template <int kPoints>
constexpr Transform<kLineTile, kPoints> output_transform() {
  const auto points = finite_points<kPoints>();
  Transform<kLineTile, kPoints> matrix{};
  for (int p = 0; p < kPoints - 1; ++p) {
    double power = 1;
    for (auto& row : matrix) {
      row[p] = static_cast<float>(power);
      power *= points[p];
    }
  }
  matrix.back().back() = 1;
  return matrix;
}

template <int kPoints>
struct ToomCook {
  static constexpr auto kInputs = input_transform<kPoints>();
  static constexpr auto kFilters = filter_transform<kPoints>();
  static constexpr auto kOutputs = output_transform<kPoints>();
};

}  // namespace tenon::cpu
