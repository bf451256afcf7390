// Trains the network of examples/digits with Adam. A whole step is one graph: drawing a batch, the
// loss, its gradient and the update.
//
//   train SAMPLES.txt WEIGHTS.safetensors [DEVICE]
//
// write_samples.py makes a file of 1,797 samples. The ten of examples/digits are enough to try it.
#include <tenon/tenon.hpp>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <vector>

#include "../digits/samples.hpp"

namespace {

using tenon::Tensor;
using Parameters = std::vector<Tensor>;

constexpr int kSteps = 900;
constexpr int kStepsPerReport = 100;
constexpr int kBatchSize = 32;
constexpr double kLearningRate = 3e-3;
constexpr double kDropout = 0.25;
constexpr int kClasses = 10;
constexpr std::array kNames = {"first.weight", "first.bias",  "second.weight",
                               "second.bias",  "last.weight", "last.bias"};

struct Dataset {
  Dataset(const std::vector<Digit>& digits, tenon::Device device)
      : images(images_of(digits).to(device)) {
    std::vector<std::int64_t> all;
    all.reserve(digits.size());
    for (const Digit& digit : digits)
      all.push_back(digit.label);
    labels = tenon::tensor(all, device);
  }

  Tensor images;
  Tensor labels;
};

Parameters initial_parameters(tenon::Device device) {
  Parameters parameters;
  for (const tenon::Shape& shape : {tenon::Shape{16, 1, 3, 3}, tenon::Shape{32, 16, 3, 3},
                                    tenon::Shape{kClasses, 32 * 4 * 4}}) {
    const Tensor weight = tenon::randn(shape, device);
    parameters.push_back(weight / std::sqrt(weight[0].numel()));
    parameters.push_back(tenon::zeros({shape[0]}, device));
  }
  return parameters;
}

Tensor scores(const Parameters& p, const Tensor& images, double dropout) {
  Tensor x = images / kFullInk;
  x = tenon::relu(tenon::conv2d(x, p[0], p[1], /*stride=*/1, /*padding=*/1));
  x = tenon::relu(tenon::conv2d(x, p[2], p[3], /*stride=*/1, /*padding=*/1));
  x = tenon::max_pool2d(x, 2).flatten(1);
  x = tenon::where(tenon::rand_like(x) < dropout, 0, x / (1 - dropout));
  return tenon::linear(x, p[4], p[5]);
}

class Adam {
 public:
  explicit Adam(const Parameters& parameters)
      : parameters_(parameters), steps_(tenon::zeros({}, parameters[0].device())) {
    for (const Tensor& parameter : parameters) {
      means_.push_back(tenon::zeros_like(parameter));
      mean_squares_.push_back(tenon::zeros_like(parameter));
    }
  }

  // All of its state changes in place, so that each replay of a capture takes the next step.
  void update(const Parameters& gradients) const {
    constexpr double kMeanDecay = 0.9;
    constexpr double kSquareDecay = 0.999;
    constexpr double kEpsilon = 1e-8;
    steps_ += 1;
    const Tensor mean_weight = 1 - tenon::pow(kMeanDecay, steps_);
    const Tensor square_weight = 1 - tenon::pow(kSquareDecay, steps_);
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      means_[i] += (1 - kMeanDecay) * (gradients[i] - means_[i]);
      mean_squares_[i] += (1 - kSquareDecay) * (tenon::square(gradients[i]) - mean_squares_[i]);
      const Tensor spread = tenon::sqrt(mean_squares_[i] / square_weight) + kEpsilon;
      parameters_[i] -= kLearningRate * means_[i] / mean_weight / spread;
    }
  }

 private:
  Parameters parameters_;
  Parameters means_;
  Parameters mean_squares_;
  Tensor steps_;
};

void train(const Parameters& parameters, const Dataset& data, tenon::Device device) {
  const Adam adam(parameters);
  const Tensor total_loss = tenon::zeros({}, device);
  const tenon::Graph step = tenon::capture(device, [&] {
    const Tensor batch = tenon::randint(0, data.labels.size(0), {kBatchSize}, device);
    const Tensor images = tenon::index_select(data.images, 0, batch);
    const Tensor labels = tenon::index_select(data.labels, 0, batch).unsqueeze(1);
    const auto cross_entropy = [&](const Parameters& p) {
      return -tenon::gather(tenon::log_softmax(scores(p, images, kDropout)), 1, labels).mean();
    };
    const auto [loss, gradients] = tenon::value_and_grad(cross_entropy)(parameters);
    adam.update(gradients);
    total_loss += loss;
  });

  for (int taken = 1; taken <= kSteps; ++taken) {
    step.replay();
    if (taken % kStepsPerReport != 0) continue;
    std::printf("step %4d: loss %.4f\n", taken, total_loss.item<double>() / kStepsPerReport);
    total_loss.fill(0);
  }
}

void report(const char* what, const Parameters& parameters, const Dataset& data) {
  const Tensor answers = scores(parameters, data.images, /*dropout=*/0).argmax(1);
  std::printf("Read %d of %d %s digits correctly\n", (answers == data.labels).sum().item<int>(),
              static_cast<int>(answers.numel()), what);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) {
    std::fprintf(stderr, "usage: train SAMPLES.txt WEIGHTS.safetensors [DEVICE]\n");
    return 2;
  }
  const tenon::Device device = argc > 3 ? tenon::Device(argv[3]) : tenon::Device::best();
  const std::vector<Digit> digits = read_digits(argv[1]);
  // Every fifth sample is kept back to test on, unless there are too few to spare.
  constexpr std::size_t kFewestToSplit = 100;
  std::vector<Digit> seen;
  std::vector<Digit> held_out;
  for (std::size_t i = 0; i < digits.size(); ++i)
    (digits.size() >= kFewestToSplit && i % 5 == 4 ? held_out : seen).push_back(digits[i]);

  const Dataset training(seen, device);
  const Parameters parameters = initial_parameters(device);
  train(parameters, training, device);
  report("training", parameters, training);
  if (!held_out.empty()) report("held-out", parameters, Dataset(held_out, device));

  tenon::NamedTensors named;
  for (std::size_t i = 0; i < parameters.size(); ++i)
    named.emplace(kNames.at(i), parameters[i]);
  tenon::save_safetensors(argv[2], named);
  std::printf("Saved the weights as %s\n", argv[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "train: %s\n", error.what());
  return 1;
}
