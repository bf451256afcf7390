// Times the GPU's quantised kernels beside its float ones, at the sizes of real models.
// `quantized_gpu WORD` times only the cases that have that word in their names.
//
// Each case is a graph of layers that have weights of their own and that each need the one before,
// as a model's do. The time is that of one layer.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "bench/timing.hpp"
#include "tests/internal/quantized.hpp"

namespace tenon::bench {
namespace {

using Layer = std::function<Tensor(const Tensor&)>;

struct Size {
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
};

struct Filter {
  std::int64_t channels;
  std::int64_t outputs;
  std::int64_t taps;  // Along each side.
  std::int64_t groups = 1;

  Shape shape() const { return {outputs, channels / groups, taps, taps}; }
};

Device gpu() {
  return Device("cuda");
}

Tensor reals(const Shape& shape, DType dtype = DType::float32) {
  return (randn(shape, gpu()) / 16).to(dtype);
}

Tensor bytes(const Shape& shape, DType dtype = DType::uint8) {
  return (rand(shape, gpu()) * 255 - (dtype == DType::int8 ? 127 : 0)).to(dtype);
}

// A product takes the result of the layer before as its residual.
Layer float_product(Size size, DType dtype) {
  Tensor a = reals({size.rows, size.depth}, dtype);
  Tensor b = reals({size.depth, size.columns}, dtype).freeze();
  return [=](const Tensor& x) { return matmul(a, b) + x; };
}

Layer dynamic_product(Size size) {
  Tensor a = reals({size.rows, size.depth});
  Tensor b = bytes({size.depth, size.columns}, DType::int8).freeze();
  Tensor scales = reals({size.columns}).freeze();
  return [=](const Tensor& x) {
    Tensor y = empty(x.shape(), gpu());
    internal::quantized_matmul({.a = a, .b = b, .residual = x, .b_scale = scales}, {}, y);
    return y;
  };
}

Layer block_product(Size size, DType dtype, int bits, int block_size) {
  const std::int64_t blocks = size.depth / block_size;
  Tensor a = reals({size.rows, size.depth}, dtype);
  Tensor codes = bytes({size.columns, blocks, block_size * bits / 8}).freeze();
  Tensor scales = reals({size.columns, blocks}, dtype).freeze();
  return [=](const Tensor& x) {
    Tensor y = empty(x.shape(), {dtype, gpu()});
    internal::block_matmul({.a = a, .codes = codes, .residual = x, .scales = scales},
                           {bits, block_size}, y);
    return y;
  };
}

Layer float_convolution(Filter filter) {
  Tensor weight = reals(filter.shape()).freeze();
  return
      [=](const Tensor& x) { return conv2d(x, weight, {}, 1, filter.taps / 2, 1, filter.groups); };
}

// From uint8 to uint8, with a zero point that the padding must hold.
Layer integer_convolution(Filter filter) {
  Tensor weight = bytes(filter.shape(), DType::int8).freeze();
  Tensor scales = (reals({filter.outputs}) / 256).freeze();
  Tensor zero = full({}, 100, {DType::uint8, gpu()}).freeze();
  const std::int64_t pad = filter.taps / 2;
  const tenon_window window{{filter.taps, filter.taps}, {1, 1}, {1, 1}, {pad, pad}, {pad, pad}};
  return [=](const Tensor& x) {
    Tensor y = empty({x.size(0), filter.outputs, x.size(2), x.size(3)}, {DType::uint8, gpu()});
    internal::quantized_convolution(
        {.a = x, .b = weight, .b_scale = scales, .a_zero = zero, .y_zero = zero},
        {window, filter.groups}, y);
    return y;
  };
}

Layer in_sequence(const std::vector<Filter>& filters, Layer (*make)(Filter)) {
  std::vector<Layer> layers(filters.size());
  std::ranges::transform(filters, layers.begin(), make);
  return [=](Tensor x) {
    for (const Layer& layer : layers) {
      x = layer(x);
    }
    return x;
  };
}

class Bench {
 public:
  explicit Bench(std::string filter) : filter_(std::move(filter)) {}

  void integer_products(Size size) const {
    time_product("matmul float32", size, DType::float32,
                 [&] { return float_product(size, DType::float32); });
    time_product("matmul int8 dynamic", size, DType::float32,
                 [&] { return dynamic_product(size); });
  }

  void block_products(Size size, DType dtype, const std::vector<std::pair<int, int>>& forms) const {
    const std::string type(to_string(dtype));
    time_product("matmul " + type, size, dtype, [&] { return float_product(size, dtype); });
    for (const std::pair<int, int>& form : forms) {
      const std::string name = "blocks of " + std::to_string(form.second) + ", " +
                               std::to_string(form.first) + " bits, " + type;
      time_product(name, size, dtype,
                   [&] { return block_product(size, dtype, form.first, form.second); });
    }
  }

  // The filters together keep the image's shape.
  void convolutions(const std::string& name, std::int64_t batch, std::int64_t side,
                    const std::vector<Filter>& filters) const {
    constexpr int kLayers = 8;
    const Shape shape{batch, side, side, filters.front().channels};
    time(name + " float32", reals(shape).permute({0, 3, 1, 2}), shape, kLayers,
         [&] { return in_sequence(filters, float_convolution); });
    time(name + " int8", bytes(shape).permute({0, 3, 1, 2}), shape, kLayers,
         [&] { return in_sequence(filters, integer_convolution); });
  }

 private:
  // Eight of the largest weights pass the size of L2 several times, even in 4 bits.
  void time_product(const std::string& name, Size size, DType dtype,
                    const std::function<Layer()>& make) const {
    const int layers = size.depth * size.columns > (1 << 22) ? 8 : 24;
    time(name, reals({size.rows, size.columns}, dtype), {size.rows, size.depth, size.columns},
         layers, make);
  }

  void time(const std::string& name, const Tensor& x, const Shape& label, int count,
            const std::function<Layer()>& make) const {
    constexpr int kRounds = 5;
    constexpr int kReplays = 8;
    if (name.find(filter_) == std::string::npos) return;
    std::vector<Layer> layers(count);
    std::ranges::generate(layers, make);
    Tensor y;
    const Graph graph = capture(gpu(), [&] {
      y = x;
      for (const Layer& layer : layers) {
        y = layer(y);
      }
    });
    std::vector<double> times(kRounds);
    std::ranges::generate(times, [&] {
      return seconds_for([&] {
        for (int replay = 0; replay < kReplays; ++replay) {
          graph.replay();
        }
        gpu().synchronize();
      });
    });
    std::printf("%-32s %-20s %9.2f us\n", name.c_str(), to_string(label).c_str(),
                median(times) / kReplays / count * 1e6);
  }

  std::string filter_;
};

void run(const Bench& bench) {
  // MiniLM.
  for (const std::int64_t rows : {8, 32, 128, 256, 4096}) {
    for (const Size size : {Size{rows, 384, 384}, {rows, 384, 1536}, {rows, 1536, 384}}) {
      bench.integer_products(size);
      bench.block_products(size, DType::float32, {{4, 32}});
    }
  }
  bench.integer_products({4096, 4096, 4096});
  bench.integer_products({1, 4096, 14336});
  // ResNet-50 and MobileNetV2.
  for (const std::int64_t batch : {1, 32}) {
    for (const std::int64_t side : {56, 14, 7}) {
      const std::int64_t inner = 3584 / side;
      bench.convolutions("bottleneck", batch, side,
                         {{4 * inner, inner, 1}, {inner, inner, 3}, {inner, 4 * inner, 1}});
    }
    bench.convolutions("depthwise", batch, 56, {{144, 144, 3, 144}});
  }
  // SmolLM2-135M.
  for (const Size size : {Size{1, 576, 3072}, {1, 1536, 576}, {1, 576, 49152}}) {
    bench.block_products(size, DType::float32, {{4, 32}});
  }
  // The feed-forward layers of an 8B Llama.
  for (const Size size : {Size{1, 4096, 14336}, {1, 14336, 4096}}) {
    bench.block_products(size, DType::float16, {{4, 32}, {4, 128}, {8, 128}});
    bench.block_products(size, DType::float32, {{4, 32}});
  }
  for (const std::int64_t rows : {8, 32, 128, 512}) {
    bench.block_products({rows, 4096, 14336}, DType::float16, {{4, 128}});
  }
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
