// Times the greedy decoding of a Llama with random weights, each token being one replay of a graph
// and one read on the host. The layers are spelt as a stock ONNX export spells them, except that
// the caches grow in place.
//
//   decode DEVICE 135M|1B [CACHED_TOKENS [CAPACITY]] [--4bit] [--plan]
//
// It computes in float16 on a GPU and in float32 on the CPU, where it takes turns with a loop that
// only reads as many bytes as the weights have. With --4bit, the products' weights are in blocks
// of 32.
#include <tenon/tenon.hpp>

#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "bench/reading.hpp"
#include "bench/timing.hpp"
#include "tests/internal/internal.hpp"
#include "tests/internal/quantized.hpp"

namespace tenon::bench {
namespace {

constexpr std::int64_t kHeadWidth = 64;
constexpr int kBlockSize = 32;
constexpr int kRounds = 11;

struct Size {
  std::int64_t layers, hidden, heads, key_heads, inner, vocabulary;
};

constexpr Size kSmall{30, 576, 9, 3, 1536, 49'152};
constexpr Size kLarge{16, 2048, 32, 8, 8192, 128'256};

Tensor rotate(const Tensor& x, const Tensor& cosines, const Tensor& sines) {
  const Tensor turned = cat({-x.slice(3, kHeadWidth / 2), x.slice(3, 0, kHeadWidth / 2)}, 3);
  return x * cosines + turned * sines;
}

Tensor split_heads(const Tensor& x) {
  return x.reshape({1, 1, -1, kHeadWidth}).transpose(1, 2);
}

class Decoder {
 public:
  Decoder(const Size& size, std::int64_t capacity, bool is_quantized, Device device)
      : is_quantized_(is_quantized),
        options_(device == Device::cpu() ? DType::float32 : DType::float16, device),
        token_(ones({1, 1}, {DType::int64, device})),
        position_(zeros({}, {DType::int64, device})),
        frequencies_(rand({kHeadWidth / 2}, device).freeze()),
        words_(randn({size.vocabulary, size.hidden}, options_).freeze()),
        logits_(weight(size.hidden, size.vocabulary)),
        norm_(scales(size.hidden)) {
    const std::int64_t key_columns = size.key_heads * kHeadWidth;
    const Shape cache{1, size.key_heads, capacity, kHeadWidth};
    for (std::int64_t layer = 0; layer < size.layers; ++layer) {
      layers_.push_back(
          {scales(size.hidden), weight(size.hidden, size.hidden), weight(size.hidden, key_columns),
           weight(size.hidden, key_columns), weight(size.hidden, size.hidden), scales(size.hidden),
           weight(size.hidden, size.inner), weight(size.hidden, size.inner),
           weight(size.inner, size.hidden), randn(cache, options_), randn(cache, options_)});
    }
  }

  double weight_bytes() const { return weight_bytes_; }
  void rewind(std::int64_t position) const { position_.fill(position); }
  std::int64_t token() const { return token_.item<std::int64_t>(); }

  void step() const {
    Tensor x = embedding(token_, words_);
    const Tensor angles = position_.to(DType::float32) * cat({frequencies_, frequencies_});
    const Position position{cos(angles).to(x.dtype()), sin(angles).to(x.dtype()),
                            (position_ + 1).reshape({1})};
    for (const Layer& layer : layers_) {
      x = x + attend(layer, normalized(x, layer.attention_norm), position);
      const Tensor h = normalized(x, layer.feed_forward_norm);
      const Tensor gate = project(h, layer.gate);
      x = x + project(gate * sigmoid(gate) * project(h, layer.up), layer.down);
    }
    token_.copy_from(argmax(project(normalized(x, norm_), logits_), {2}));
    position_ += 1;
  }

 private:
  struct Weight {
    Tensor values, scales;  // With scales, the values are codes.
  };

  struct Layer {
    Tensor attention_norm;
    Weight query, key, value, out;
    Tensor feed_forward_norm;
    Weight gate, up, down;
    Tensor keys, values;
  };

  struct Position {
    Tensor cosines, sines, key_count;
  };

  Tensor counted(const Tensor& values) {
    weight_bytes_ += static_cast<double>(values.numel() * element_size(values.dtype()));
    return values.freeze();
  }

  Weight weight(std::int64_t rows, std::int64_t columns) {
    if (!is_quantized_) return {counted(randn({rows, columns}, options_) / std::sqrt(rows))};
    const Tensor codes = rand({columns, rows / kBlockSize, kBlockSize / 2}, token_.device()) * 256;
    return {counted(codes.to(DType::uint8)),
            counted(randn({columns, rows / kBlockSize}, options_) / (4 * std::sqrt(rows)))};
  }

  Tensor project(const Tensor& x, const Weight& weight) const {
    if (!is_quantized_) return matmul(x, weight.values);
    const Tensor y = empty({1, weight.values.size(0)}, options_);
    internal::block_matmul({.a = x.view({1, -1}), .codes = weight.values, .scales = weight.scales},
                           {.bits = 4, .block_size = kBlockSize, .allows_int8 = 1}, y);
    return y.unsqueeze(0);
  }

  Tensor scales(std::int64_t count) const { return (rand({count}, options_) + 0.5).freeze(); }

  static Tensor normalized(const Tensor& x, const Tensor& weight) {
    const Tensor wide = x.to(DType::float32);
    return weight * (wide * (1 / sqrt(mean(pow(wide, 2), {2}, true) + 1e-6))).to(x.dtype());
  }

  Tensor attend(const Layer& layer, const Tensor& x, const Position& at) const {
    const Tensor q = rotate(split_heads(project(x, layer.query)), at.cosines, at.sines);
    const Tensor k = rotate(split_heads(project(x, layer.key)), at.cosines, at.sines);
    internal::append_at(layer.keys, 2, position_, k);
    internal::append_at(layer.values, 2, position_, split_heads(project(x, layer.value)));
    const Tensor heads = internal::attend(q, layer.keys, layer.values, {}, at.key_count, true);
    return project(heads.transpose(1, 2).reshape({1, 1, -1}), layer.out);
  }

  bool is_quantized_;
  TensorOptions options_;
  double weight_bytes_ = 0;
  Tensor token_, position_, frequencies_, words_;
  Weight logits_;
  Tensor norm_;
  std::vector<Layer> layers_;
};

int run(std::vector<std::string> arguments) {
  const bool is_quantized = std::erase(arguments, "--4bit") > 0;
  const bool shows_plan = std::erase(arguments, "--plan") > 0;
  if (arguments.size() < 2 || (arguments[1] != "135M" && arguments[1] != "1B")) {
    std::fputs("usage: decode DEVICE 135M|1B [CACHED_TOKENS [CAPACITY]] [--4bit] [--plan]\n",
               stderr);
    return 2;
  }
  const Device device(arguments[0]);
  const bool is_cpu = device == Device::cpu();
  const int tokens = is_cpu ? 8 : 128;
  const int cached = arguments.size() > 2 ? std::stoi(arguments[2]) : 128;
  const int capacity = arguments.size() > 3 ? std::stoi(arguments[3]) : cached + tokens;

  const Decoder decoder(arguments[1] == "1B" ? kLarge : kSmall, capacity, is_quantized, device);
  const Graph graph = capture(device, [&] { decoder.step(); });
  if (shows_plan) std::puts(graph.plan().c_str());
  const auto decode = [&] {
    decoder.rewind(cached);
    for (int token = 0; token < tokens; ++token) {
      graph.replay();
      decoder.token();
    }
  };
  const auto bytes = static_cast<std::int64_t>(decoder.weight_bytes());
  const Tensor yardstick = is_cpu ? ones({bytes}, DType::uint8) : Tensor();
  const int threads = get_num_threads();
  const auto read = [&](int thread) {
    for (int token = 0; token < tokens; ++token) {
      read_lines(share_of(yardstick, thread, threads));
    }
  };
  const Medians times = time_in_turns(kRounds, decode, [&] {
    if (is_cpu) on_threads(threads, read);
  });

  const double gigabytes = tokens * decoder.weight_bytes() * 1e-9;
  std::printf("%s, %d cached of %d: %.1f us a token, %.1f tokens/s, weights at %.1f GB/s",
              arguments[1].c_str(), cached, capacity, times.first / tokens * 1e6,
              tokens / times.first, gigabytes / times.first);
  if (is_cpu) std::printf(" (only reading them: %.1f)", gigabytes / times.second);
  std::puts("");
  return 0;
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  try {
    return tenon::bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "decode: %s\n", error.what());
    return 1;
  }
}
