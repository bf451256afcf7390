// Whether chains have mixed: split R-hat and the effective sample size, as Gelman and others define
// them in Bayesian Data Analysis (third edition).
#pragma once

#include <tenon/tenon.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace sampler {

struct Summary {
  double mean;
  double deviation;
  double effective_size;
  double r_hat;
};

// Of each row, at every lag. Padding keeps the transform from wrapping around.
inline tenon::Tensor autocovariances(const tenon::Tensor& rows) {
  const std::int64_t length = rows.size(1);
  const tenon::Tensor spectrum = tenon::rfft(rows - rows.mean(1, /*keepdim=*/true), 2 * length);
  const tenon::Tensor power = tenon::pad(tenon::square(spectrum).sum(-1, /*keepdim=*/true), {0, 1});
  return tenon::irfft(power, 2 * length).narrow(1, 0, length) / length;
}

// Geyer's initial monotone sequence: sums pairs of lags for as long as they are more than noise.
inline double autocorrelation_time(const std::vector<double>& correlations) {
  double time = -1;
  double pair = HUGE_VAL;
  for (std::size_t lag = 0; lag + 1 < correlations.size(); lag += 2) {
    pair = std::min(pair, correlations[lag] + correlations[lag + 1]);
    if (pair <= 0) break;
    time += 2 * pair;
  }
  return time;
}

// draws[chains, an even count] of one quantity.
inline Summary summarize(const tenon::Tensor& draws) {
  // Each chain counts as two, so that one that drifts disagrees with itself.
  const std::int64_t length = draws.size(1) / 2;
  const tenon::Tensor halves = draws.reshape({-1, length});
  const auto within = tenon::var(halves, 1).mean().item<double>();
  const auto between = tenon::var(halves.mean(1)).item<double>();
  const double variance = within * static_cast<double>(length - 1) / length + between;

  const tenon::Tensor correlations = 1 - (within - autocovariances(halves).mean(0)) / variance;
  const auto count = static_cast<double>(draws.numel());
  // Draws that alternate beat independent ones, but an estimate near zero is only noise.
  const double time =
      std::max(autocorrelation_time(correlations.to_vector<double>()), 1 / std::log10(count));
  return {draws.mean().item<double>(), tenon::stddev(draws).item<double>(), count / time,
          std::sqrt(variance / within)};
}

}  // namespace sampler
