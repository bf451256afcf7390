// Times an encoder of MiniLM's sizes in float16 at lengths that it meets only once: asking the
// backend about each node, loading a transient executable, and its launch and wait. Beside that
// stands the replay of a lasting executable. The optimiser's time is left out of both.
//
//   transient DEVICE
#include <tenon/tenon.hpp>

#include <cmath>
#include <cstdio>
#include <vector>

#include "bench/timing.hpp"
#include "tests/internal/internal.hpp"

namespace tenon::bench {
namespace {

constexpr int kLayers = 6;
constexpr std::int64_t kHidden = 384;
constexpr std::int64_t kHeads = 12;
constexpr std::int64_t kInner = 1536;
constexpr std::int64_t kLongest = 256;
constexpr int kRounds = 15;

struct Affine {
  Tensor weight, bias;

  Tensor project(const Tensor& x) const { return matmul(x, weight) + bias; }
  Tensor normalize(const Tensor& x) const { return layer_norm(x, {kHidden}, weight, bias); }
};

struct EncoderLayer {
  Affine query, key, value, out, attention_norm, up, down, feed_forward_norm;

  Tensor operator()(const Tensor& x) const {
    const auto heads = [&](const Affine& projection) {
      return projection.project(x).reshape({1, -1, kHeads, kHidden / kHeads}).transpose(1, 2);
    };
    const Tensor mixed = scaled_dot_product_attention(heads(query), heads(key), heads(value));
    const Tensor h =
        attention_norm.normalize(out.project(mixed.transpose(1, 2).reshape(x.shape())) + x);
    return feed_forward_norm.normalize(down.project(gelu(up.project(h))) + h);
  }
};

EncoderLayer make_layer(TensorOptions options) {
  const auto affine = [&](const Shape& shape) {
    return Affine{(randn(shape, options) / std::sqrt(kHidden)).freeze(),
                  randn({shape.back()}, options).freeze()};
  };
  const Shape square{kHidden, kHidden};
  return {affine(square),
          affine(square),
          affine(square),
          affine(square),
          affine({kHidden}),
          affine({kHidden, kInner}),
          affine({kInner, kHidden}),
          affine({kHidden})};
}

void run(Device device) {
  const TensorOptions options(DType::float16, device);
  std::vector<EncoderLayer> layers(kLayers);
  for (EncoderLayer& layer : layers) {
    layer = make_layer(options);
  }
  const Tensor input = randn({kLongest, kHidden}, options);
  const Tensor output = empty({kLongest, kHidden}, options);
  std::vector<std::shared_ptr<core::Plan>> plans;
  for (std::int64_t length = 8; length <= kLongest; length += 8) {
    plans.push_back(internal::plan(device, [&] {
      Tensor x = input.slice(0, 0, length);
      for (const EncoderLayer& layer : layers) {
        x = layer(x);
      }
      output.slice(0, 0, length).copy_from(x);
    }));
  }

  const auto executable = internal::executable(device);
  const auto launch = [&] { internal::launch(*executable, device); };
  const auto wait = [&] { device.synchronize(); };
  std::vector<double> queries, loads, launches, totals, replays;
  for (int round = 0; round < kRounds; ++round) {
    for (const auto& plan : plans) {
      queries.push_back(seconds_for([&] { internal::query(*plan); }));
      loads.push_back(seconds_for([&] { internal::load(*executable, *plan, true); }));
      launches.push_back(seconds_for(launch));
      totals.push_back(queries.back() + loads.back() + launches.back() + seconds_for(wait));
    }
  }
  for (const auto& plan : plans) {
    internal::load(*executable, *plan, false);
    for (int round = 0; round < kRounds; ++round) {
      replays.push_back(seconds_for(launch) + seconds_for(wait));
    }
  }
  std::printf(
      "met once: %.1f us (query %.1f, load %.1f, issue %.1f); replayed: %.1f us; ratio %.2f\n",
      median(totals) * 1e6, median(queries) * 1e6, median(loads) * 1e6, median(launches) * 1e6,
      median(replays) * 1e6, median(totals) / median(replays));
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: transient DEVICE\n", stderr);
    return 2;
  }
  try {
    tenon::bench::run(tenon::Device(argv[1]));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "transient: %s\n", error.what());
    return 1;
  }
}
