// Times recurrent layers and attention at the sizes of real models.
// `sequence DEVICE [WORD]` times only the cases that have that word in their names.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include <tenon/tenon.hpp>

#include "bench/timing.hpp"
#include "tests/formats/onnx_writer.hpp"

namespace tenon::bench {
namespace {

struct RecurrentCase {
  const char* type;
  std::int64_t units, batch, directions;
};

enum class Mask { none, causal, spelt_causal, padding, bias };

struct AttentionCase {
  const char* name;
  std::int64_t batch, heads, length, width;
  Mask mask;
};

constexpr RecurrentCase kRecurrentCases[] = {
    {"LSTM", 32, 1, 1},   {"LSTM", 64, 1, 1},   {"LSTM", 128, 1, 1},  {"LSTM", 128, 32, 1},
    {"LSTM", 256, 1, 2},  {"LSTM", 256, 32, 2}, {"GRU", 512, 1, 1},   {"GRU", 512, 32, 1},
    {"LSTM", 512, 32, 2}, {"LSTM", 768, 32, 1}, {"LSTM", 1024, 1, 1}, {"LSTM", 1024, 32, 1}};

constexpr AttentionCase kAttentionCases[] = {{"bert", 1, 12, 128, 64, Mask::padding},
                                             {"bert", 32, 12, 128, 64, Mask::padding},
                                             {"vit", 1, 6, 197, 64, Mask::none},
                                             {"vit", 32, 6, 197, 64, Mask::none},
                                             {"swin", 64, 3, 49, 32, Mask::bias},
                                             {"swin", 2048, 3, 49, 32, Mask::bias},
                                             {"t5", 32, 8, 128, 64, Mask::bias},
                                             {"whisper", 1, 6, 1500, 64, Mask::none},
                                             {"unet", 8, 8, 1024, 40, Mask::none},
                                             {"unet", 8, 8, 256, 80, Mask::none},
                                             {"unet", 8, 8, 256, 160, Mask::none},
                                             {"unet", 1, 8, 1024, 40, Mask::none},
                                             {"ddpm", 1, 1, 256, 256, Mask::none},
                                             {"dit", 1, 6, 256, 64, Mask::none},
                                             {"dit", 32, 6, 256, 64, Mask::none},
                                             {"vae", 8, 1, 576, 512, Mask::none},
                                             {"prompt", 1, 12, 256, 64, Mask::spelt_causal},
                                             {"prompt", 1, 16, 256, 128, Mask::spelt_causal},
                                             {"prompt", 16, 12, 256, 64, Mask::spelt_causal},
                                             {"prompt", 1, 9, 512, 64, Mask::spelt_causal},
                                             {"prompt", 16, 9, 512, 64, Mask::spelt_causal},
                                             {"prompt", 1, 32, 2048, 128, Mask::spelt_causal},
                                             {"causal", 1, 32, 2048, 128, Mask::causal},
                                             {"full", 1, 32, 2048, 128, Mask::none}};

class Bench {
 public:
  Bench(const Device& device, const char* word) : device_(device), word_(word) {}

  void time_recurrent(const RecurrentCase& layer, DType dtype) const {
    constexpr std::int64_t kSteps = 200;
    constexpr std::int64_t kFeatures = 16;  // Few, so that the time is the steps'.
    const std::string name = name_of("recurrent " + std::string(layer.type), dtype,
                                     {layer.units, layer.batch, layer.directions});
    if (name.find(word_) == std::string::npos) return;
    const bool is_gru = layer.type == std::string("GRU");
    const auto weights = [&](const char* port, std::int64_t depth) {
      const Shape shape{layer.directions, (is_gru ? 3 : 4) * layer.units, depth};
      return test::weight(port, ((rand(shape, device_) - 0.5) / std::sqrt(depth)).to(dtype).cpu());
    };
    test::Messages attributes{
        test::attribute("direction", layer.directions == 2 ? "bidirectional" : "forward")};
    if (is_gru) attributes.push_back(test::attribute("linear_before_reset", 1));
    const test::Message file =
        test::model_file({{test::untyped("x")},
                          {test::untyped("y")},
                          {test::node(layer.type, {"x", "w", "r"}, {"y"}, attributes)},
                          {weights("w", kFeatures), weights("r", layer.units)}});
    const Model model = Model::from_bytes(file.data(), file.size(), device_);
    const Tensor x = randn({kSteps, layer.batch, kFeatures}, device_).to(dtype);
    report(name, "step", kSteps, [&] { return model.run({x}).at(0); });
  }

  // The layers share a mask, as a model's do.
  void time_attention(const AttentionCase& layer, DType dtype) const {
    constexpr int kLayers = 8;
    const std::string name = name_of("attention " + std::string(layer.name), dtype,
                                     {layer.batch, layer.heads, layer.length, layer.width});
    if (name.find(word_) == std::string::npos) return;
    const Tensor x = randn({3, layer.batch, layer.length, layer.heads, layer.width}, device_)
                         .to(dtype)
                         .transpose(2, 3);
    const Tensor mask = mask_of(layer);
    report(name, "layer", kLayers, [&] {
      Tensor y = x.select(0, 0);
      for (int i = 0; i < kLayers; ++i) {
        y = scaled_dot_product_attention(y, x.select(0, 1), x.select(0, 2), mask,
                                         layer.mask == Mask::causal);
      }
      return y;
    });
  }

 private:
  static std::string name_of(std::string name, DType dtype, const Shape& sizes) {
    name += dtype == DType::float32 ? " float32" : " float16";
    for (const std::int64_t size : sizes) {
      name.append(" ").append(std::to_string(size));
    }
    return name;
  }

  Tensor mask_of(const AttentionCase& layer) const {
    const Shape each_sequence{layer.batch, 1, layer.length, layer.length};
    const double lowest = std::numeric_limits<float>::lowest();
    switch (layer.mask) {
      case Mask::spelt_causal: return triu(full(each_sequence, lowest, device_), 1);
      case Mask::padding: return zeros(each_sequence, device_);
      case Mask::bias: return randn({layer.heads, layer.length, layer.length}, device_).freeze();
      default: return {};
    }
  }

  void report(const std::string& name, const char* unit, std::int64_t count,
              const std::function<Tensor()>& body) const {
    constexpr int kRounds = 7;
    Tensor result;
    const Graph graph = capture(device_, [&] { result = body(); });
    std::vector<double> seconds(kRounds);
    for (double& round : seconds) {
      round = seconds_for([&] {
        graph.replay();
        device_.synchronize();
      });
    }
    std::printf("%-44s %9.2f us a %s\n", name.c_str(), 1e6 * median(seconds) / count, unit);
    std::fflush(stdout);
  }

  Device device_;
  std::string word_;
};

}  // namespace
}  // namespace tenon::bench

int main(int count, char** arguments) {
  using namespace tenon::bench;
  try {
    const Bench bench(tenon::Device(count > 1 ? arguments[1] : "cpu"),
                      count > 2 ? arguments[2] : "");
    for (const tenon::DType dtype : {tenon::DType::float32, tenon::DType::float16}) {
      for (const RecurrentCase& layer : kRecurrentCases) {
        bench.time_recurrent(layer, dtype);
      }
      for (const AttentionCase& layer : kAttentionCases) {
        bench.time_attention(layer, dtype);
      }
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
