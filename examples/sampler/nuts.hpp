// The No-U-Turn Sampler (Hoffman and Gelman, 2014), with multinomial draws from the trajectory
// (Betancourt, 2017). A whole transition, with both its loops and its gradients, is one graph.
#pragma once

#include <tenon/tenon.hpp>

#include <cmath>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <utility>
#include <vector>

namespace sampler {

using tenon::Tensor;

// Of a float64 vector of unconstrained parameters, up to a constant.
using LogDensity = std::function<Tensor(const Tensor& position)>;

inline void copy_if(const Tensor& condition, const Tensor& source, const Tensor& target) {
  target.copy_from(tenon::where(condition, source, target));
}

// A point of phase space. Momenta are in units that make their mass 1.
struct Point {
  Tensor position;
  Tensor momentum;
  Tensor log_density;
  Tensor gradient;

  Tensor energy() const { return tenon::square(momentum).sum() / 2 - log_density; }

  Point clone() const {
    return {position.clone(), momentum.clone(), log_density.clone(), gradient.clone()};
  }
  void take_if(const Tensor& condition, const Point& other) const {
    copy_if(condition, other.position, position);
    copy_if(condition, other.momentum, momentum);
    copy_if(condition, other.log_density, log_density);
    copy_if(condition, other.gradient, gradient);
  }
};

// Whether a stretch of trajectory with these momenta at its ends has begun to double back.
inline Tensor makes_u_turn(const Tensor& first, const Tensor& last, const Tensor& momentum_sum) {
  const Tensor span = momentum_sum - (first + last) / 2;
  return tenon::minimum((first * span).sum(-1), (last * span).sum(-1)) <= 0;
}

struct Transition {
  double acceptance;  // The mean chance that Metropolis would have accepted a point.
  int leapfrog_steps;
  bool diverged;
};

class Nuts {
 public:
  static constexpr int kMostDoublings = 10;

  Nuts(LogDensity log_density, const Tensor& start, tenon::Generator generator)
      : log_density_(std::move(log_density)),
        generator_(std::move(generator)),
        options_(tenon::TensorOptions::like(start)),
        step_size_(tenon::ones({}, options_)),
        scales_(tenon::ones_like(start)) {
    const auto [value, gradient] = tenon::value_and_grad(log_density_)(start);
    // Every trajectory from there would diverge, so the chain could never leave.
    if (!tenon::all(tenon::isfinite(value + gradient)).item<bool>()) {
      throw std::invalid_argument("the log density or its gradient is not finite at the start");
    }
    current_ = {start.clone(), tenon::zeros_like(start), value.clone(), gradient};
    graph_ = tenon::capture(start.device(), [this] { report_ = move(); });
  }

  // The graph reads these at each replay, so tuning needs no new capture.
  void set_step_size(double size) const { step_size_.fill(size); }
  void set_inverse_mass(const Tensor& diagonal) const { scales_.copy_from(tenon::sqrt(diagonal)); }

  Transition advance() const {
    graph_.replay();
    const std::vector<double> report = report_.to_vector<double>();
    return {report[0], static_cast<int>(report[1]), report[2] != 0};
  }

  const Tensor& position() const { return current_.position; }

 private:
  // A rise in energy beyond this is a divergence.
  static constexpr double kLargestEnergyError = 1000;

  // What all the subtrees of one transition share and add to.
  struct Totals {
    Tensor initial_energy;
    Tensor acceptance;
    Tensor steps;
    Tensor diverged;
  };

  // The points that one doubling adds to a trajectory.
  struct Subtree {
    Point end;
    Point proposal;
    Tensor log_weight;
    Tensor momentum_sum;
    Tensor is_valid;  // It has no U-turn within it, and no divergence.
  };

  Tensor number(double value) const { return tenon::full({}, value, options_); }
  Tensor with_log_chance(const Tensor& log_chance) const {
    return tenon::log(tenon::rand({}, options_, generator_)) < log_chance;
  }

  void leapfrog(const Point& point, const Tensor& steps) const {
    point.momentum += steps / 2 * point.gradient;
    point.position += steps * point.momentum;
    const auto [value, gradient] = tenon::value_and_grad(log_density_)(point.position);
    point.log_density.copy_from(value);
    point.gradient.copy_from(gradient);
    point.momentum += steps / 2 * gradient;
  }

  // The logarithm of a new point's weight. A trajectory that has reached NaN has diverged.
  static Tensor weigh(const Point& point, const Totals& totals) {
    const Tensor gain = totals.initial_energy - point.energy();
    Tensor log_weight = tenon::where(tenon::isfinite(gain), gain, -HUGE_VAL);
    totals.acceptance += tenon::exp(tenon::minimum(log_weight, 0));
    totals.steps += 1;
    totals.diverged |= log_weight < -kLargestEnergyError;
    return log_weight;
  }

  // Takes `length` steps from `start`, unless the subtree turns out invalid first. In place of the
  // usual recursion, it follows the latest block of 2, of 4, of 8 points and so on, all at once.
  Subtree grow(const Point& start, const Tensor& steps, const Tensor& length,
               const Totals& totals) const {
    Subtree tree{start, start.clone(), number(-HUGE_VAL), tenon::zeros_like(scales_), length > 0};
    const Tensor taken = tenon::zeros_like(length);
    const Tensor block_sizes = tenon::pow(2, tenon::arange(1, kMostDoublings, length.device()));
    const auto is_at_boundary = [&] { return (taken & (block_sizes - 1)) == 0; };
    const Tensor block_firsts = tenon::zeros({kMostDoublings - 1, scales_.size(0)}, options_);
    const Tensor block_sums = tenon::zeros_like(block_firsts);

    const auto add_point = [&] {
      leapfrog(tree.end, steps);
      const Tensor& momentum = tree.end.momentum;
      const Tensor log_weight = weigh(tree.end, totals);
      tree.log_weight.copy_from(tenon::logaddexp(tree.log_weight, log_weight));
      tree.proposal.take_if(with_log_chance(log_weight - tree.log_weight), tree.end);
      tree.momentum_sum += momentum;

      const Tensor begins = is_at_boundary().unsqueeze(1);
      copy_if(begins, momentum, block_firsts);
      block_sums.copy_from(tenon::where(begins, 0, block_sums) + momentum);
      taken += 1;
      const Tensor ends = is_at_boundary();
      const Tensor turned = (ends & makes_u_turn(block_firsts, momentum, block_sums)).any();
      tree.is_valid.copy_from(!(turned | totals.diverged));
    };
    tenon::while_loop([&] { return tree.is_valid & (taken < length); }, add_point);
    return tree;
  }

  // Doubles a trajectory, forwards or backwards in time, until it turns. Gives a Transition's
  // fields.
  Tensor move() const {
    current_.momentum.copy_from(tenon::randn_like(scales_, generator_));
    const Tensor length = tenon::ones({}, {tenon::DType::int64, scales_.device()});
    const Totals totals{current_.energy(), number(0), number(0), length == 0};
    const Point earliest = current_.clone();
    const Point latest = current_.clone();
    const Tensor log_weight = number(0);
    const Tensor momentum_sum = current_.momentum.clone();
    const Tensor goes_on = length > 0;

    const auto double_it = [&] {
      const Tensor is_forwards = with_log_chance(number(std::log(0.5)));
      const Point start = earliest.clone();
      start.take_if(is_forwards, latest);
      const Tensor steps = tenon::where(is_forwards, step_size_, -step_size_) * scales_;
      const Subtree tree = grow(start, steps, length, totals);
      latest.take_if(is_forwards, tree.end);
      earliest.take_if(!is_forwards, tree.end);

      // Favouring the new half moves the chain further, and keeps the distribution.
      current_.take_if(tree.is_valid & with_log_chance(tree.log_weight - log_weight),
                       tree.proposal);
      log_weight.copy_from(tenon::logaddexp(log_weight, tree.log_weight));
      momentum_sum += tree.momentum_sum;
      length *= 2;
      goes_on.copy_from(tree.is_valid &
                        !makes_u_turn(earliest.momentum, latest.momentum, momentum_sum));
    };
    tenon::while_loop([&] { return goes_on & (length < 1 << kMostDoublings); }, double_it);
    return tenon::stack({totals.acceptance / totals.steps, totals.steps, totals.diverged});
  }

  LogDensity log_density_;
  tenon::Generator generator_;
  tenon::TensorOptions options_;
  Tensor step_size_;
  Tensor scales_;  // The square roots of the inverse masses.
  Point current_;
  Tensor report_;
  tenon::Graph graph_;
};

}  // namespace sampler
