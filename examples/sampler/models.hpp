// Two models whose posteriors are known. The sampler is given only their log densities.
#pragma once

#include <tenon/tenon.hpp>

#include <functional>
#include <string>
#include <vector>

#include "nuts.hpp"

namespace sampler {

struct Moments {
  Tensor means;
  Tensor deviations;
};

struct Model {
  std::string name;
  std::vector<std::string> parameters;
  LogDensity log_density;
  // Turns positions[..., parameters] into the parameters that are reported.
  std::function<Tensor(const Tensor& positions)> constrain;
  Moments exact;  // Of those.
};

inline Tensor constants(const std::vector<double>& values, tenon::Device device) {
  return tenon::tensor(values, device).freeze();
}

// Neighbours have a correlation of 0.9, and the scales span four orders of magnitude.
inline Model correlated_gaussian(tenon::Device device) {
  constexpr double kCorrelation = 0.9;
  const Moments exact{constants({0, 1, -2, 30, -100}, device),
                      constants({0.01, 0.1, 1, 10, 100}, device)};
  const auto log_density = [exact](const Tensor& x) {
    const Tensor z = (x - exact.means) / exact.deviations;
    const Tensor surprises = z.slice(0, 1) - kCorrelation * z.slice(0, 0, -1);
    return -(tenon::square(z[0]) +
             tenon::square(surprises).sum() / (1 - kCorrelation * kCorrelation)) /
           2;
  };
  return {"gaussian",
          {"x1", "x2", "x3", "x4", "x5"},
          log_density,
          [](const Tensor& x) { return x; },
          exact};
}

// The effects of coaching in eight schools (Rubin, 1981):
//
//   mu ~ Normal(0, 5)    tau ~ HalfCauchy(5)    theta[j] ~ Normal(mu, tau)
//   effect[j] ~ Normal(theta[j], error[j])
//
// A position is mu, log(tau), and each (theta[j] - mu) / tau.
class EightSchools {
 public:
  explicit EightSchools(tenon::Device device)
      : effects_(constants({28, 8, -3, 7, -1, 1, 18, 12}, device)),
        errors_(constants({15, 10, 16, 11, 9, 11, 10, 18}, device)) {}

  static Tensor constrain(const Tensor& positions) {
    const Tensor mu = positions.narrow(-1, 0, 1);
    const Tensor tau = tenon::exp(positions.narrow(-1, 1, 1));
    return tenon::cat({mu, tau, mu + tau * positions.slice(-1, 2)}, -1);
  }

  Tensor operator()(const Tensor& position) const {
    const Tensor misfits = (effects_ - constrain(position).slice(0, 2)) / errors_;
    const Tensor squares = tenon::square(position[0] / kPriorScale) +
                           tenon::square(position.slice(0, 2)).sum() + tenon::square(misfits).sum();
    return log_prior_of_log_tau(position[1]) - squares / 2;
  }

  // Given tau, all else is normal. That leaves one integral, over a grid of log(tau).
  Moments exact() const {
    const auto row_sums = [](const Tensor& x) { return x.sum(1, /*keepdim=*/true); };
    const Tensor log_tau =
        tenon::linspace(-15, 8, 1000, tenon::TensorOptions::like(effects_)).unsqueeze(1);
    const Tensor tau = tenon::exp(log_tau);
    const Tensor variances = errors_ * errors_ + tau * tau;
    const Tensor mu_variance = 1 / (1 / (kPriorScale * kPriorScale) + row_sums(1 / variances));
    const Tensor mu = mu_variance * row_sums(effects_ / variances);
    const Tensor misfit = row_sums(tenon::log(variances) + effects_ * effects_ / variances) -
                          tenon::log(mu_variance) - mu * mu / mu_variance;
    const Tensor weights = tenon::softmax(log_prior_of_log_tau(log_tau) - misfit / 2, 0);

    const Tensor pooling = errors_ * errors_ / variances;
    const Tensor means = tenon::cat({mu, tau, tenon::lerp(effects_, mu, pooling)}, 1);
    const Tensor spreads =
        tenon::cat({mu_variance, 0 * tau, pooling * (tau * tau + pooling * mu_variance)}, 1);
    const Tensor mean = (weights * means).sum(0);
    return {mean, tenon::sqrt((weights * (spreads + tenon::square(means - mean))).sum(0))};
  }

 private:
  static constexpr double kPriorScale = 5;

  // The first term is for the change of variable.
  static Tensor log_prior_of_log_tau(const Tensor& log_tau) {
    return log_tau - tenon::log1p(tenon::square(tenon::exp(log_tau) / kPriorScale));
  }

  Tensor effects_;
  Tensor errors_;
};

inline Model eight_schools(tenon::Device device) {
  std::vector<std::string> parameters{"mu", "tau"};
  for (int school = 1; school <= 8; ++school)
    parameters.push_back("theta" + std::to_string(school));
  const EightSchools schools(device);
  return {"eight_schools", parameters, schools, EightSchools::constrain, schools.exact()};
}

}  // namespace sampler
