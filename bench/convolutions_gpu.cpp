// Times the GPU's convolutions and group normalisations at the sizes of real models, in float16 and
// float32. `convolutions_gpu WORD` times only the cases that have that word in their names.
//
// Each case is a graph of a few layers with inputs of their own. Each takes its bias from the
// result of the one before, so they run in turn. The time is that of one layer.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <tenon/tenon.hpp>

#include "bench/timing.hpp"

namespace tenon::bench {
namespace {

using Layer = std::function<Tensor(const Tensor& x, const Tensor& bias)>;

struct Filter {
  Shape x;
  std::int64_t outputs;
  Shape window;
  std::int64_t groups = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
};

Device gpu() {
  return Device("cuda");
}

// Channels are last, in pixels that are padded to whole chunks, unless it is a model's own input.
Tensor image(const Shape& shape, DType dtype) {
  constexpr std::int64_t kMostColours = 3;
  if (shape[1] <= kMostColours) return randn(shape, {dtype, gpu()});
  Shape stored{shape[0]};
  std::vector<std::int64_t> order{0, std::ssize(shape) - 1};
  for (std::int64_t dim = 2; dim < std::ssize(shape); ++dim) {
    stored.push_back(shape[dim]);
    order.push_back(dim - 1);
  }
  stored.push_back((shape[1] + 7) / 8 * 8);
  return randn(stored, {dtype, gpu()}).permute(order).narrow(1, 0, shape[1]);
}

Tensor first_pixel(const Tensor& y) {
  Tensor pixel = y[0];
  while (pixel.shape().size() > 1) {
    pixel = pixel.select(1, 0);
  }
  return pixel;
}

double microseconds(const Layer& layer, const std::vector<Tensor>& inputs, const Tensor& bias) {
  constexpr int kRounds = 3;
  constexpr int kReplays = 5;
  Tensor last;
  const Graph graph = capture(gpu(), [&] {
    last = bias;
    for (const Tensor& x : inputs) {
      last = first_pixel(layer(x, last));
    }
    last = last.clone();
  });
  std::vector<double> times(kRounds);
  std::ranges::generate(times, [&] {
    graph.replay();
    gpu().synchronize();
    return seconds_for([&] {
      for (int replay = 0; replay < kReplays; ++replay) {
        graph.replay();
      }
      gpu().synchronize();
    });
  });
  return median(times) / kReplays / static_cast<double>(inputs.size()) * 1e6;
}

class Bench {
 public:
  explicit Bench(std::string filter) : filter_(std::move(filter)) {}

  void convolution(const std::string& name, const Filter& filter) const {
    Shape shape{filter.outputs, filter.x[1] / filter.groups};
    Shape padding;
    for (const std::int64_t taps : filter.window) {
      shape.push_back(taps);
      padding.push_back(taps == filter.stride ? 0 : taps / 2 * filter.dilation);
    }
    const auto convolve = shape.size() == 3 ? conv1d : shape.size() == 4 ? conv2d : conv3d;
    const std::string label = to_string(shape) + " /" + std::to_string(filter.stride);
    time(name, filter.x, filter.outputs, label, [&](DType dtype) -> Layer {
      Tensor weight = (randn(shape, gpu()) / 16).to(dtype).freeze();
      return [&, weight](const Tensor& x, const Tensor& bias) {
        return relu(
            convolve(x, weight, bias, filter.stride, padding, filter.dilation, filter.groups));
      };
    });
  }

  void depthwise(const Shape& x, std::int64_t taps, std::int64_t stride = 1) const {
    convolution("depthwise", {x, x[1], Shape(x.size() - 2, taps), x[1], stride});
  }

  void grouped(const Shape& x, std::int64_t width, std::int64_t stride = 1) const {
    convolution("grouped", {x, x[1], {3, 3}, x[1] / width, stride});
  }

  void normalization(const Shape& shape, std::int64_t groups) const {
    time("group_norm", shape, shape[1], std::to_string(groups) + " groups", [&](DType dtype) {
      Tensor weight = randn({shape[1]}, {dtype, gpu()}).freeze();
      return [=](const Tensor& x, const Tensor& bias) {
        return silu(group_norm(x, groups, weight, bias));
      };
    });
  }

 private:
  void time(const std::string& name, const Shape& shape, std::int64_t outputs,
            const std::string& label, const std::function<Layer(DType)>& make) const {
    constexpr int kLayers = 10;
    if (name.find(filter_) == std::string::npos) return;
    std::printf("%-10s %-22s %-24s", name.c_str(), to_string(shape).c_str(), label.c_str());
    for (const DType dtype : {DType::float16, DType::float32}) {
      std::vector<Tensor> inputs(kLayers);
      std::ranges::generate(inputs, [&] { return image(shape, dtype); });
      const Tensor bias = zeros({outputs}, {dtype, gpu()});
      const Layer layer = make(dtype);
      std::printf(" %8.1f us", microseconds(layer, inputs, bias));
    }
    std::printf("\n");
  }

  std::string filter_;
};

void run(const Bench& bench) {
  for (const std::int64_t batch : {1, 32}) {
    // MobileNet, EfficientNet, ShuffleNet, ConvNeXt and Conformer.
    bench.depthwise({batch, 96, 112, 112}, 3, 2);
    bench.depthwise({batch, 144, 56, 56}, 3);
    bench.depthwise({batch, 576, 14, 14}, 3);
    bench.depthwise({batch, 58, 28, 28}, 3);
    bench.depthwise({batch, 240, 28, 28}, 5);
    bench.depthwise({batch, 1152, 7, 7}, 5);
    bench.depthwise({batch, 96, 56, 56}, 7);
    bench.depthwise({batch, 384, 14, 14}, 7);
    bench.depthwise({batch, 512, 256}, 31);
    // ResNeXt and RegNet.
    bench.grouped({batch, 128, 56, 56}, 4);
    bench.grouped({batch, 256, 56, 56}, 8, 2);
    bench.grouped({batch, 512, 14, 14}, 16);
    bench.grouped({batch, 1024, 7, 7}, 32);
    bench.grouped({batch, 448, 14, 14}, 56);
    // First layers and patch embeddings.
    bench.convolution("first", {{batch, 3, 224, 224}, 32, {3, 3}, 1, 2});
    bench.convolution("first", {{batch, 3, 224, 224}, 64, {7, 7}, 1, 2});
    bench.convolution("first", {{batch, 3, 224, 224}, 96, {4, 4}, 1, 4});
    bench.convolution("patches", {{batch, 3, 224, 224}, 384, {16, 16}, 1, 16});
    bench.convolution("patches", {{batch, 3, 224, 224}, 384, {14, 14}, 1, 14});
    bench.convolution("first", {{batch, 3, 64, 64}, 64, {3, 3}});
    bench.convolution("first", {{batch, 1, 16000}, 512, {10}, 1, 5});
    // Channels that are no multiple of 8, and few outputs.
    bench.convolution("odd", {{batch, 58, 28, 28}, 58, {1, 1}});
    bench.convolution("odd", {{batch, 116, 14, 14}, 116, {1, 1}});
    bench.convolution("odd", {{batch, 256, 40, 40}, 21, {1, 1}});
    bench.convolution("odd", {{batch, 480, 1, 1}, 20, {1, 1}});
    bench.convolution("odd", {{batch, 20, 1, 1}, 480, {1, 1}});
    bench.convolution("few", {{batch, 64, 96, 96}, 3, {3, 3}});
    bench.convolution("few", {{batch, 32, 16384}, 1, {7}});
    bench.convolution("few", {{batch, 128, 28, 28}, 32, {3, 3}});
    bench.convolution("few", {{batch, 32, 16384}, 32, {11}, 1, 1, 5});
    bench.convolution("long", {{batch, 128, 2048}, 128, {11}, 1, 1, 5});
    bench.convolution("long", {{batch, 768, 200}, 768, {128}, 16});
  }
  bench.convolution("volume", {{1, 64, 16, 56, 56}, 64, {3, 3, 3}});
  bench.convolution("volume", {{1, 256, 4, 14, 14}, 256, {3, 3, 3}});
  bench.convolution("volume", {{1, 144, 16, 56, 56}, 64, {3, 1, 1}});
  // Diffusion U-Nets and decoders, wav2vec2 and Kokoro.
  bench.normalization({1, 128, 32, 32}, 32);
  bench.normalization({1, 256, 16, 16}, 32);
  bench.normalization({4, 128, 64, 64}, 32);
  bench.normalization({2, 320, 64, 64}, 32);
  bench.normalization({2, 640, 32, 32}, 32);
  bench.normalization({2, 1280, 8, 8}, 32);
  bench.normalization({1, 128, 256, 256}, 32);
  bench.normalization({1, 512, 16000}, 512);
  bench.normalization({1, 1024, 300}, 1024);
  bench.normalization({32, 256, 28, 28}, 32);
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) try {
  std::printf("%s\n", tenon::bench::gpu().description().c_str());
  tenon::bench::run(tenon::bench::Bench(argc > 1 ? argv[1] : ""));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
