// Times the gradient of a hierarchical logistic regression in float64, derived by hand and by
// value_and_grad, and then a leapfrog step of the NUTS in examples/sampler.
//
//   gradients DEVICE [plans]
#include <tenon/tenon.hpp>

#include <cstdint>
#include <cstdio>
#include <exception>

#include "bench/timing.hpp"
#include "examples/sampler/warm_up.hpp"

namespace {

using namespace tenon;

class Regression {
 public:
  static constexpr std::int64_t kRows = 10'000;
  static constexpr std::int64_t kSlopes = 32;
  static constexpr std::int64_t kGroups = 100;
  static constexpr std::int64_t kParameters = kSlopes + kGroups + 1;

  explicit Regression(Device device)
      : features_(randn({kRows, kSlopes}, {DType::float64, device}).freeze()),
        y_(randint(0, 2, {kRows}, device).to(DType::float64).freeze()),
        groups_(randint(0, kGroups, {kRows}, device).freeze()) {}

  Tensor log_density(const Tensor& position) const {
    return log_density(position, logits_at(position));
  }

  ValueAndGradient<Tensor> by_hand(const Tensor& position) const {
    const Tensor logits = logits_at(position);
    const Tensor error = y_ - sigmoid(logits);
    const Tensor by_group = index_add(zeros_like(offsets(position)), 0, groups_, error);
    const Tensor factor = scale(position);
    const Tensor parts = cat({matmul(error, features_), factor * by_group,
                              factor * (by_group * offsets(position)).sum()});
    return {log_density(position, logits), parts - position};
  }

 private:
  static Tensor offsets(const Tensor& position) { return position.narrow(0, kSlopes, kGroups); }
  static Tensor scale(const Tensor& position) { return exp(position.slice(0, -1)); }

  Tensor logits_at(const Tensor& position) const {
    return matmul(features_, position.narrow(0, 0, kSlopes)) +
           scale(position) * index_select(offsets(position), 0, groups_);
  }
  Tensor log_density(const Tensor& position, const Tensor& logits) const {
    return (y_ * logits - softplus(logits)).sum() - 0.5 * square(position).sum();
  }

  Tensor features_;
  Tensor y_;
  Tensor groups_;
};

void time_gradients(const Regression& model, Device device, bool shows_plans) {
  constexpr int kRounds = 200;
  constexpr int kReplays = 20;
  const Tensor position = 0.1 * randn({Regression::kParameters}, {DType::float64, device});
  ValueAndGradient<Tensor> manual;
  ValueAndGradient<Tensor> automatic;
  const Graph by_hand = capture(device, [&] { manual = model.by_hand(position); });
  const Graph by_grad = capture(device, [&] {
    automatic = value_and_grad([&](const Tensor& x) { return model.log_density(x); })(position);
  });
  const auto replays_of = [&](const Graph& graph, int count) {
    return [&, count] {
      for (int replay = 0; replay < count; ++replay)
        graph.replay();
      device.synchronize();
    };
  };
  const auto [first, second] =
      bench::time_in_turns(kRounds, replays_of(by_hand, kReplays), replays_of(by_grad, kReplays));
  std::printf("by hand        %7.1f us, %zu kernels\n", first / kReplays * 1e6,
              by_hand.kernel_count());
  std::printf("value_and_grad %7.1f us, %zu kernels, %.2f times as long; they differ by %.1e\n",
              second / kReplays * 1e6, by_grad.kernel_count(), second / first,
              abs(manual.gradient - automatic.gradient).max().item<double>());
  const bench::Medians waited =
      bench::time_in_turns(kRounds, replays_of(by_hand, 1), replays_of(by_grad, 1));
  std::printf("with a wait    %7.1f us by hand, %.1f us by value_and_grad, %.2f times as long\n",
              waited.first * 1e6, waited.second * 1e6, waited.second / waited.first);
  if (!shows_plans) return;
  for (const Graph& graph : {by_hand, by_grad})
    std::printf("%s\n%s\n", graph.plan().c_str(), profile_table(graph.profile()).c_str());
}

// All the time of the draws counts, with their tree building and the host's part.
void time_leapfrog_steps(const Regression& model, Device device) {
  constexpr int kWarmUpDraws = 200;
  constexpr int kDraws = 300;
  const sampler::Nuts nuts([&](const Tensor& x) { return model.log_density(x); },
                           0.1 * randn({Regression::kParameters}, {DType::float64, device}),
                           Generator(0, device));
  sampler::warm_up(nuts, kWarmUpDraws, /*wanted_acceptance=*/0.8, [] {});
  int steps = 0;
  const double seconds = bench::seconds_for([&] {
    for (int draw = 0; draw < kDraws; ++draw)
      steps += nuts.advance().leapfrog_steps;
  });
  std::printf("NUTS           %7.1f us a leapfrog step, over %d steps\n", seconds / steps * 1e6,
              steps);
}

}  // namespace

int main(int argc, char** argv) try {
  const Device device(argc > 1 ? argv[1] : "cpu");
  const Regression model(device);
  time_gradients(model, device, argc > 2);
  time_leapfrog_steps(model, device);
} catch (const std::exception& error) {
  std::fprintf(stderr, "gradients: %s\n", error.what());
  return 1;
}
