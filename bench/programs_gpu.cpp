// Times elementwise programs, copies and reductions on the GPU, each as a chain of launches in one
// graph. Run it with TENON_CUDA_JIT=wait for the generated kernels, and with `off` for the others.
//
//   programs_gpu [PART_OF_A_NAME]
#include <tenon/tenon.hpp>

#include <cstdint>
#include <cstdio>
#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "bench/timing.hpp"

namespace {

using namespace tenon;
using Tensors = std::vector<Tensor>;

struct Operand {
  Shape shape;
  DType dtype = DType::float16;
};

struct Case {
  std::string name;
  std::vector<Operand> operands;
  std::function<Tensor(const Tensors&)> compute;
};

Tensor requantize(const Tensors& x) {
  const Tensor real = (x[0].to(DType::float32) - 128) * 0.02 + x[1];
  return clamp(round(real / 0.03) + 120, 0, 255).to(DType::uint8);
}

Tensor pool(const Tensors& x) {
  return x[0].to(DType::float32).mean({1});
}

std::vector<Case> cases_at(std::int64_t batch) {
  const std::int64_t rows = 512 * batch;
  const std::int64_t images = batch == 1 ? 1 : 4 * batch;
  const auto permuted = [](const Dims& dims) {
    return [dims](const Tensors& x) { return x[0].permute(dims); };
  };
  return {
      {"map add", {{{rows, 3072}}, {{rows, 3072}}}, [](const Tensors& x) { return x[0] + x[1]; }},
      {"map gated gelu",
       {{{rows, 6144}}},
       [](const Tensors& x) { return gelu(x[0].slice(1, 0, 3072)) * x[0].slice(1, 3072); }},
      {"map affine silu",
       {{{images, 3136, 96}}, {{96}}, {{96}}},
       [](const Tensors& x) { return silu(x[0] * x[1] + x[2]); }},
      {"map odd rows",
       {{{images, 2048, 49}, DType::float32}, {{2048, 1}, DType::float32}},
       [](const Tensors& x) { return relu(x[0] + x[1]); }},
      {"map requantize",
       {{{128 * batch * batch, 384}, DType::uint8}, {{128 * batch * batch, 384}, DType::float32}},
       requantize},
      {"map vector", {{{batch, 768}}}, [](const Tensors& x) { return gelu(x[0] * 2) + 1; }},
      {"tile channels last", {{{images, 96, 3136}}}, permuted({0, 2, 1})},
      {"tile channels first", {{{images, 49, 2048}, DType::float32}}, permuted({0, 2, 1})},
      {"tile add",
       {{{images, 96, 3136}}, {{images, 3136, 96}}},
       [](const Tensors& x) { return x[0] + x[1].transpose(1, 2); }},
      {"map colours last",
       {{{images, 3, 50176}, DType::float32}},
       [](const Tensors& x) { return x[0].transpose(1, 2).to(DType::float16); }},
      {"map pixel shuffle", {{{images, 16, 2, 2, 64, 64}}}, permuted({0, 1, 4, 2, 5, 3})},
      {"map windows", {{{images, 8, 7, 8, 7, 96}}}, permuted({0, 1, 3, 2, 4, 5})},
      {"map channel shuffle", {{{images * 3136, 2, 58}}}, permuted({0, 2, 1})},
      {"reduce pool 112x32", {{{images, 12544, 32}}}, pool},
      {"reduce pool 28x240", {{{images, 784, 240}}}, pool},
      {"reduce pool 7x2048", {{{images, 49, 2048}}}, pool},
      {"reduce plain 112x32",
       {{{images, 12544, 32}}},
       [](const Tensors& x) { return x[0].mean({1}); }},
      {"reduce plain 28x240",
       {{{images, 784, 240}}},
       [](const Tensors& x) { return x[0].mean({1}); }},
      {"reduce plain 7x2048",
       {{{images, 49, 2048}}},
       [](const Tensors& x) { return x[0].mean({1}); }},
      {"reduce plain all",
       {{{rows, 3072}, DType::float32}},
       [](const Tensors& x) { return x[0].sum(); }},
      {"reduce plain columns", {{{rows, 3072}}}, [](const Tensors& x) { return x[0].sum({0}); }},
      {"reduce plain odd rows",
       {{{rows / 16, 50257}}},
       [](const Tensors& x) { return x[0].amax({1}); }},
      {"reduce plain odd columns",
       {{{rows, 1001}, DType::float32}},
       [](const Tensors& x) { return x[0].sum({0}); }},
      {"reduce plain rows", {{{rows * 4, 768}}}, [](const Tensors& x) { return x[0].sum({1}); }},
      {"reduce plain colours",
       {{{images, 50176, 3}, DType::float32}},
       [](const Tensors& x) { return x[0].mean({1}); }},
      {"small add",
       {{{batch == 1 ? 256 : 768}, DType::float32}},
       [](const Tensors& x) { return x[0] + x[0]; }},
      {"small arithmetic",
       {{{batch == 1 ? 256 : 768}, DType::float32}},
       [](const Tensors& x) { return (x[0] * x[0] + x[0]) * x[0] - x[0]; }},
      {"small functions",
       {{{batch == 1 ? 256 : 768}, DType::float32}},
       [](const Tensors& x) { return tanh(exp(x[0])); }},
      {"small copy",
       {{{batch == 1 ? 256 : 768}, DType::float32}},
       [](const Tensors& x) { return x[0]; }},
      {"small sum",
       {{{batch == 1 ? 16 : 576, 49}, DType::float32}},
       [](const Tensors& x) { return x[0].sum({1}); }},
      {"reduce variance",
       {{{rows, 3072}}, {{rows, 1}}},
       [](const Tensors& x) { return square(x[0] - x[1]).mean({1}); }},
      {"reduce distances",
       {{{16 * batch, 1, 200}, DType::float32}, {{1000, 200}, DType::float32}},
       [](const Tensors& x) { return square(x[0] - x[1]).sum({2}); }},
  };
}

void time_case(const Case& timed, Device device) {
  constexpr int kLaunches = 10;
  constexpr int kRounds = 5;
  Tensors operands;
  double bytes = 0;
  for (const auto& [shape, dtype] : timed.operands) {
    operands.push_back((rand(shape, device) * 4).to(dtype));
    bytes += operands.back().nbytes();
  }
  // Writes to a part of a tensor follow each other, and none is dropped for being overwritten.
  const Tensor first = timed.compute(operands);
  const Tensor room = empty({first.numel() + 1}, {device, first.dtype()});
  const Tensor target = room.slice(0, 0, first.numel()).view(first.shape());
  bytes += target.nbytes();
  const auto seconds_for_chain = [&](int launches) {
    const Graph graph = capture(device, [&] {
      for (int i = 0; i < launches; ++i)
        target.copy_from(timed.compute(operands));
    });
    std::vector<double> times(kRounds);
    for (double& time : times) {
      time = bench::seconds_for([&] {
        graph.replay();
        device.synchronize();
      });
    }
    return bench::median(times);
  };
  const int more = bytes < 20e6 ? 4 * kLaunches : kLaunches;
  const double seconds = (seconds_for_chain(2 + more) - seconds_for_chain(2)) / more;
  std::printf("%-22s %8.2f us %6.0f GB/s\n", timed.name.c_str(), seconds * 1e6,
              bytes / seconds * 1e-9);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string wanted = argc > 1 ? argv[1] : "";
  const Device device("cuda");
  for (const std::int64_t batch : {1, 32}) {
    std::printf("batch %d\n", static_cast<int>(batch));
    for (const Case& timed : cases_at(batch)) {
      if (timed.name.find(wanted) != std::string::npos) time_case(timed, device);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
