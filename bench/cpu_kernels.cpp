// Times single products on the CPU beside what the processor can do at most, and a tiny eager op.
// `cpu_kernels add` times only that.
#include <immintrin.h>
#include <tenon/tenon.hpp>

#include <algorithm>
#include <cstdio>
#include <string>

#include "bench/reading.hpp"
#include "bench/timing.hpp"

namespace tenon::bench {
namespace {

constexpr int kThreads = 2;
constexpr int kRounds = 41;
constexpr int kChains = 12;  // Enough to hide the latency of every multiplier.
constexpr std::int64_t kSteps = 2'000'000;

// Each gives the number of float32 operations that it did.
[[gnu::target("avx512f")]] double spin_avx512() {
  __m512 sums[kChains] = {};
  for (std::int64_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll kChains
    for (__m512& sum : sums) {
      sum = _mm512_fmadd_ps(sum, sum, sum);
      asm volatile("" : "+v"(sum));
    }
  }
  return 2.0 * 16 * kChains * kSteps;
}

[[gnu::target("avx2,fma")]] double spin_avx2() {
  __m256 sums[kChains] = {};
  for (std::int64_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll kChains
    for (__m256& sum : sums) {
      sum = _mm256_fmadd_ps(sum, sum, sum);
      asm volatile("" : "+x"(sum));
    }
  }
  return 2.0 * 8 * kChains * kSteps;
}

struct Size {
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
};

// A replayed product of a matrix with a frozen one, as in a model.
class Product {
 public:
  Product(Size size, DType dtype)
      : left_(randn({size.rows, size.depth}, dtype)),
        right_(randn({size.depth, size.columns}, dtype).freeze()),
        graph_(capture(Device::cpu(), [&] { result_ = matmul(left_, right_); })),
        label_(to_string(dtype) + ' ' + to_string(Shape{size.rows, size.depth, size.columns})) {}

  void run() const { graph_.replay(); }
  // The product's traffic with none of its arithmetic, in whichever memory holds that much.
  void move_bytes(int thread) const {
    read_lines(share_of(left_, thread, kThreads));
    read_lines(share_of(right_, thread, kThreads));
    std::ranges::fill(share_of(result_, thread, kThreads), 1);
  }
  double bytes() const { return left_.nbytes() + right_.nbytes() + result_.nbytes(); }
  const char* label() const { return label_.c_str(); }

 private:
  Tensor left_;
  Tensor right_;
  Tensor result_;
  Graph graph_;
  std::string label_;
};

// A product has two ceilings. The lower one bounds it, and that is the one with the larger share.
void compare_with_ceilings(Size size, DType dtype) {
  const bool is_wide = Device::cpu().description().find("AVX-512") != std::string::npos;
  double spun = 0;
  const auto spin = [&](int thread) {
    const double operations = is_wide ? spin_avx512() : spin_avx2();
    if (thread == 0) spun = kThreads * operations * sizeof(float) / element_size(dtype);
  };
  const Product product(size, dtype);
  const double operations = 2.0 * size.rows * size.depth * size.columns;
  const int repeats = static_cast<int>(std::min(2e9 / operations, 4e8 / product.bytes())) + 1;
  const auto multiply = [&] {
    for (int i = 0; i < repeats; ++i) {
      product.run();
    }
  };
  const auto move = [&](int thread) {
    for (int i = 0; i < repeats; ++i) {
      product.move_bytes(thread);
    }
  };
  const Medians computing = time_in_turns(kRounds, multiply, [&] { on_threads(kThreads, spin); });
  const Medians moving = time_in_turns(kRounds, multiply, [&] { on_threads(kThreads, move); });
  const double rate = repeats * operations / computing.first / 1e9;
  const double peak = spun / computing.second / 1e9;
  const double gigabytes = repeats * product.bytes() / 1e9;
  const double of_peak = rate / peak;
  const double of_memory = moving.second / moving.first;
  std::printf("%-28s %5.1f of %5.1f GFLOP/s, %5.1f of %5.1f GB/s: %3.0f%% of %s\n", product.label(),
              rate, peak, gigabytes / moving.first, gigabytes / moving.second,
              100 * std::max(of_peak, of_memory),
              of_peak > of_memory ? "the FMA peak" : "the bandwidth");
}

void time_eager_add() {
  constexpr int kCalls = 100'000;
  const Tensor x = randn({16});
  const Tensor y = randn({16});
  std::vector<double> times(kRounds);
  for (double& time : times) {
    time = seconds_for([&] {
      for (int call = 0; call < kCalls; ++call) {
        add(x, y);
      }
    });
  }
  std::printf("An eager add of 16 elements: %.0f ns\n", 1e9 * median(times) / kCalls);
}

void time_products() {
  std::printf("%s\n", Device::cpu().description().c_str());
  compare_with_ceilings({1024, 1024, 1024}, DType::float32);
  compare_with_ceilings({1024, 1024, 1024}, DType::float64);
  for (const Size size : {Size{1023, 1025, 1021}, Size{127, 383, 1153}, Size{16, 1024, 1024},
                          Size{4096, 32, 1024}, Size{4096, 1024, 17}, Size{1, 8192, 16384}}) {
    compare_with_ceilings(size, DType::float32);
  }
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) try {
  tenon::set_num_threads(tenon::bench::kThreads);
  if (argc < 2 || std::string(argv[1]) != "add") tenon::bench::time_products();
  tenon::bench::time_eager_add();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
