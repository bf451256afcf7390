// Times the CPU's quantised kernels on two threads, at the sizes of real models.
// `quantized_kernels WORD` times only the cases that have that word in their names.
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

constexpr int kThreads = 2;

struct Size {
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;

  double multiplies() const { return static_cast<double>(rows) * depth * columns; }
};

// AVX2's speed depends on how large the weights are. Their standard deviation is about 10 with one
// scale for a tensor, 20 with 7 bits and a scale for each column, and 40 with 8 bits and the same.
Tensor integer_weights(const Shape& shape, int deviation) {
  return clamp(round(randn(shape) * deviation), -127, 127).to(DType::int8).freeze();
}

Tensor bytes(const Shape& shape) {
  return (rand(shape) * 255).to(DType::uint8);
}

class Bench {
 public:
  explicit Bench(std::string filter) : filter_(std::move(filter)) {}

  void dynamic_matmul(Size size, int deviation) const {
    time("dynamic, deviation " + std::to_string(deviation), size, [&] {
      const internal::IntegerOperands in{
          .a = randn({size.rows, size.depth}),
          .b = integer_weights({size.depth, size.columns}, deviation),
          .bias = randn({size.columns}),
          .b_scale = rand({size.columns})};
      const Tensor y = empty({size.rows, size.columns});
      return capture(Device::cpu(), [&] { internal::quantized_matmul(in, {}, y); });
    });
  }

  // From uint8 to uint8, on a square image that keeps its size.
  void convolution(std::int64_t side, std::int64_t channels, std::int64_t outputs,
                   std::int64_t taps, std::int64_t groups = 1) const {
    const Size size{side * side, taps * taps * channels / groups, outputs};
    time(groups == 1 ? "convolution" : "depthwise", size, [&] {
      const internal::IntegerOperands in{
          .a = bytes({1, side, side, channels}).permute({0, 3, 1, 2}),
          .b = integer_weights({outputs, channels / groups, taps, taps}, 20),
          .b_scale = rand({outputs})};
      const Tensor y = bytes({1, side, side, outputs}).permute({0, 3, 1, 2});
      const tenon_window window{
          {taps, taps}, {1, 1}, {1, 1}, {taps / 2, taps / 2}, {taps / 2, taps / 2}};
      return capture(Device::cpu(), [&] {
        internal::quantized_convolution(in, {window, groups}, y);
      });
    });
  }

  // With several layers, each has weights of its own, so that they come from memory.
  void block_matmul(Size size, int bits, bool allows_int8, int layers = 1) const {
    constexpr int kBlock = 32;
    const std::string name = std::to_string(bits) + "-bit, " + (allows_int8 ? "int8" : "float") +
                             (layers > 1 ? ", from memory" : "");
    const auto make = [&] {
      const std::int64_t blocks = size.depth / kBlock;
      const Tensor a = randn({size.rows, size.depth});
      const Tensor codes = bytes({size.columns, blocks, kBlock * bits / 8});
      std::vector<std::pair<internal::BlockOperands, Tensor>> nodes;
      nodes.reserve(layers);
      for (int layer = 0; layer < layers; ++layer) {
        nodes.emplace_back(internal::BlockOperands{.a = a,
                                                   .codes = (codes + layer).freeze(),
                                                   .scales = rand({size.columns, blocks}).freeze()},
                           empty({size.rows, size.columns}));
      }
      return capture(Device::cpu(), [&] {
        for (const auto& [in, y] : nodes) {
          internal::block_matmul(in, {bits, kBlock, allows_int8}, y);
        }
      });
    };
    time(name, size, make, layers);
  }

  void float_matmul(Size size) const {
    time("float32, for comparison", size, [&] {
      const Tensor a = randn({size.rows, size.depth});
      const Tensor b = randn({size.depth, size.columns}).freeze();
      Tensor y = empty({size.rows, size.columns});
      return capture(Device::cpu(), [&] { y.copy_from(matmul(a, b)); });
    });
  }

 private:
  void time(const std::string& name, Size size, const std::function<Graph()>& make,
            int layers = 1) const {
    constexpr double kSeconds = 0.08;
    if (name.find(filter_) == std::string::npos) return;
    const Graph graph = make();
    std::vector<double> times;
    for (double total = 0; total < kSeconds; total += times.back()) {
      times.push_back(seconds_for([&] { graph.replay(); }));
    }
    const double seconds = median(times) / layers;
    std::printf("%-28s %-20s %9.1f us %7.1f G multiplies/s\n", name.c_str(),
                to_string(Shape{size.rows, size.depth, size.columns}).c_str(), seconds * 1e6,
                size.multiplies() / seconds * 1e-9);
  }

  std::string filter_;
};

void run(const Bench& bench) {
  // MiniLM.
  for (const Size size :
       {Size{8, 384, 1536}, {32, 384, 1152}, {128, 384, 384}, {128, 384, 1536}, {128, 1536, 384}}) {
    for (const int deviation : {10, 20, 40}) {
      bench.dynamic_matmul(size, deviation);
    }
    bench.block_matmul(size, 4, false);
    bench.float_matmul(size);
  }
  // Whisper's decoder.
  bench.dynamic_matmul({1, 384, 1536}, 10);
  bench.dynamic_matmul({1, 384, 51865}, 10);
  // ResNet-50 and MobileNetV2.
  bench.convolution(56, 64, 256, 1);
  bench.convolution(56, 64, 64, 3);
  bench.convolution(14, 1024, 256, 1);
  bench.convolution(7, 512, 512, 3);
  bench.convolution(56, 144, 144, 3, 144);
  // SmolLM2-135M.
  for (const Size size : {Size{1, 576, 576}, {1, 576, 3072}, {1, 1536, 576}, {1, 576, 49152}}) {
    const int layers = static_cast<int>(2e8 / size.multiplies());
    bench.block_matmul(size, 4, true, layers);
    bench.block_matmul(size, 4, false, layers);
  }
  bench.block_matmul({1, 576, 49152}, 8, true, 4);
  bench.block_matmul({128, 576, 3072}, 4, true);
  bench.block_matmul({128, 1536, 576}, 4, true);
  bench.block_matmul({128, 576, 3072}, 8, true);
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) try {
  tenon::set_num_threads(tenon::bench::kThreads);
  std::printf("%s\n", tenon::Device::cpu().description().c_str());
  tenon::bench::run(tenon::bench::Bench(argc > 1 ? argv[1] : ""));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
