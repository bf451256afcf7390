// Tunes a sampler's step size and its diagonal mass matrix, on Stan's schedule of windows.
#pragma once

#include <cmath>
#include <functional>

#include "nuts.hpp"

namespace sampler {

// Dual averaging: steers the logarithm of the step size towards a mean acceptance.
class StepSizeSearch {
 public:
  StepSizeSearch(double size, double wanted_acceptance)
      : wanted_(wanted_acceptance), centre_(std::log(10 * size)), log_size_(std::log(size)) {}

  void observe(double acceptance) {
    constexpr double kDamping = 10;
    constexpr double kShrinkage = 0.05;
    constexpr double kForgetting = 0.75;
    count_ += 1;
    mean_error_ += (wanted_ - acceptance - mean_error_) / (count_ + kDamping);
    log_size_ = centre_ - std::sqrt(count_) / kShrinkage * mean_error_;
    mean_log_size_ += (log_size_ - mean_log_size_) * std::pow(count_, -kForgetting);
  }

  double next_to_try() const { return std::exp(log_size_); }
  double best() const { return std::exp(mean_log_size_); }

 private:
  double wanted_;
  double centre_;
  double log_size_;
  double mean_log_size_ = 0;
  double mean_error_ = 0;
  double count_ = 0;
};

// The variance of each parameter, pulled a little towards a small value in case it never moved.
inline Tensor estimate_inverse_mass(const Tensor& draws) {
  const auto count = static_cast<double>(draws.size(0));
  return (count * tenon::var(draws, 0) + 5 * 1e-3) / (count + 5);
}

// Takes `count` transitions, which is at least 150, and calls `on_draw` after each. The first ones
// find the posterior, windows that double in length measure it, and the last settle the step size.
inline void warm_up(const Nuts& nuts, int count, double wanted_acceptance,
                    const std::function<void()>& on_draw) {
  constexpr int kOpening = 75;
  constexpr int kFirstWindow = 25;
  constexpr int kClosing = 50;
  StepSizeSearch search(1, wanted_acceptance);
  const auto run = [&](int length) {
    Tensor draws = tenon::empty({length, nuts.position().size(0)},
                                tenon::TensorOptions::like(nuts.position()));
    for (int draw = 0; draw < length; ++draw) {
      nuts.set_step_size(search.next_to_try());
      search.observe(nuts.advance().acceptance);
      draws[draw].copy_from(nuts.position());
      on_draw();
    }
    return draws;
  };

  run(kOpening);
  for (int left = count - kOpening - kClosing, window = kFirstWindow; left > 0; window *= 2) {
    const int length =
        left < 3 * window ? left : window;  // The last takes what would be left over.
    nuts.set_inverse_mass(estimate_inverse_mass(run(length)));
    search = StepSizeSearch(search.best(), wanted_acceptance);
    left -= length;
  }
  run(kClosing);
  nuts.set_step_size(search.best());
}

}  // namespace sampler
