// Times the operators on images in both layouts, beside a copy that moves as many bytes.
// `images DEVICE [WORD]` times the cases that have that word in their names.
//
// On a GPU the images are float16, in batches of 16. On the CPU they are float32, and single.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <numeric>
#include <string>
#include <vector>

#include <tenon/tenon.hpp>

#include "bench/timing.hpp"
#include "tests/formats/onnx_writer.hpp"

namespace tenon::bench {
namespace {

using test::attribute;
using test::Messages;

enum class Layouts { first, last, last_to_first };

struct Case {
  std::string name;
  std::string type;
  std::vector<Tensor> inputs;  // The first is the image. One that is undefined is left out.
  Messages attributes;
  std::vector<Tensor> weights = {};  // They follow the inputs.
  test::Names outputs = {"y"};
};

std::vector<Case> make_cases(Device device) {
  const bool is_cpu = device == Device::cpu();
  const DType dtype = is_cpu ? DType::float32 : DType::float16;
  const std::int64_t n = is_cpu ? 1 : 16;
  const auto image = [&](const Shape& shape) { return randn(shape, device).to(dtype); };
  const auto bytes = [&](const Shape& shape) {
    return (rand(shape, device) * 255).to(DType::uint8);
  };
  const auto resize = [](const char* name, const Tensor& x, Shape size, const char* mode,
                         int antialias = 0) -> Case {
    size.insert(size.begin(), {x.size(0), x.size(1)});
    return {name,
            "Resize",
            {x, {}, {}},
            {attribute("mode", mode), attribute("antialias", antialias)},
            {tensor(size)}};
  };
  const auto window = [](std::int64_t size, std::int64_t stride, std::int64_t pad) -> Messages {
    return {attribute("kernel_shape", Shape(2, size)), attribute("strides", Shape(2, stride)),
            attribute("pads", Shape(4, pad))};
  };
  const auto upconvolution = [&](const char* name, const Shape& x, std::int64_t outputs,
                                 std::int64_t size, std::int64_t pad) -> Case {
    return {name,
            "ConvTranspose",
            {image(x)},
            window(size, 2, pad),
            {image({x[1], outputs, size, size}).cpu(), image({outputs}).cpu()}};
  };
  const auto grid = [&](std::int64_t side) {
    const Tensor line = linspace(-1, 1, side).to(device);
    const Tensor even =
        stack({line.expand({side, side}), line.view({side, 1}).expand({side, side})}, -1);
    return (even + randn({n, side, side, 2}, device) / side).to(dtype);
  };
  const Tensor corners = rand({300, 2}, device) * 30;
  const Tensor regions = cat({corners, corners + rand({300, 2}, device) * 20}, 1).to(dtype);

  return {
      resize("nearest 2x", image({n, 128, 64, 64}), {128, 128}, "nearest"),
      resize("bilinear 2x", image({n, 128, 64, 64}), {128, 128}, "linear"),
      resize("bilinear 8x logits", image({n, 21, 65, 65}), {520, 520}, "linear"),
      resize("bicubic 2x colours", image({n, 3, 256, 256}), {512, 512}, "cubic"),
      resize("linear 300x", image({n, 9, 400}), {120000}, "linear"),
      resize("photograph", bytes({1, 3, 3000, 4000}), {224, 224}, "linear", 1),
      {"max pool 3x3/2", "MaxPool", {image({n, 64, 112, 112})}, window(3, 2, 1)},
      {"max pool 3x3/2 bytes", "MaxPool", {bytes({n, 64, 112, 112})}, window(3, 2, 1)},
      {"max pool 3x3 colours", "MaxPool", {image({n, 3, 512, 512})}, window(3, 1, 1)},
      {"max pool 31x31", "MaxPool", {image({1, 1, 1536, 1536})}, window(31, 1, 15)},
      {"max pool 2x2 indices",
       "MaxPool",
       {image({n, 64, 112, 112})},
       window(2, 2, 0),
       {},
       {"v", "y"}},
      {"average pool 2x2", "AveragePool", {image({n, 128, 56, 56})}, window(2, 2, 0)},
      {"global average pool", "GlobalAveragePool", {image({n, 256, 56, 56})}},
      {"grid sample", "GridSample", {image({n, 64, 128, 128}), grid(128)}},
      {"grid sample colours", "GridSample", {image({n, 3, 512, 512}), grid(512)}},
      {"roi align",
       "RoiAlign",
       {image({1, 256, 50, 50}), regions, zeros({300}, DType::int64).to(device)},
       {attribute("output_height", 7), attribute("output_width", 7),
        attribute("sampling_ratio", 2)}},
      upconvolution("transposed 2x2", {n, 128, 64, 64}, 64, 2, 0),
      upconvolution("transposed 3x3", {n, 128, 32, 32}, 64, 3, 1),
      upconvolution("transposed 4x4", {n, 256, 8, 8}, 128, 4, 1),
      upconvolution("transposed 3x3 colours", {n, 64, 64, 64}, 3, 3, 1),
  };
}

// Microseconds for a replay.
double time_replays(const Graph& graph, Device device) {
  const int replays = device == Device::cpu() ? 1 : 10;
  std::vector<double> times(9);
  for (double& time : times) {
    time = seconds_for([&] {
      for (int i = 0; i < replays; ++i) {
        graph.replay();
      }
      device.synchronize();
    });
  }
  return median(times) / replays * 1e6;
}

struct Timing {
  double microseconds;
  std::int64_t bytes;  // Of the image and the result.
};

// The optimiser removes the transpositions, so the operator reads and writes the layouts directly.
Timing time_case(const Case& c, Layouts layouts, Device device) {
  Shape to_last(c.inputs[0].shape().size());
  Shape to_first = to_last;
  std::iota(to_last.begin() + 1, to_last.end(), 2);
  to_last.back() = 1;
  std::iota(to_first.begin() + 1, to_first.end(), 0);
  to_first[1] = std::ssize(to_first) - 1;

  test::GraphSpec graph{{}, {test::untyped(layouts == Layouts::last ? "z" : "y")}};
  test::Names names;
  std::vector<Tensor> inputs;
  for (const Tensor& input : c.inputs) {
    names.push_back(input.defined() ? "x" + std::to_string(names.size()) : "");
    if (!input.defined()) continue;
    graph.inputs.push_back(test::untyped(names.back()));
    inputs.push_back(input);
  }
  for (const Tensor& weight : c.weights) {
    names.push_back("w" + std::to_string(names.size()));
    graph.weights.push_back(test::weight(names.back(), weight));
  }
  if (layouts != Layouts::first) {
    inputs[0] = inputs[0].permute(to_last).contiguous();
    graph.nodes.push_back(
        test::node("Transpose", {"x0"}, {"image"}, {attribute("perm", to_first)}));
    names[0] = "image";
  }
  graph.nodes.push_back(test::node(c.type, names, c.outputs, c.attributes));
  if (layouts == Layouts::last) {
    graph.nodes.push_back(test::node("Transpose", {"y"}, {"z"}, {attribute("perm", to_last)}));
  }

  const test::Message file = test::model_file(graph, 22);
  const Model model = Model::from_bytes(file.data(), file.size(), device);
  Tensor y;
  const double time = time_replays(capture(device, [&] { y = model.run(inputs).at(0); }), device);
  return {time, static_cast<std::int64_t>(inputs[0].nbytes() + y.nbytes())};
}

double time_copy(std::int64_t bytes_moved, Device device) {
  const Tensor from = ones({bytes_moved / 8}, device);
  Tensor to;
  return time_replays(capture(device, [&] { to = from.clone(); }), device);
}

void run(Device device, const std::string& word) {
  std::printf("%-24s %10s %10s %10s %10s\n", "microseconds", "first", "last", "last>first", "copy");
  for (const Case& c : make_cases(device)) {
    if (c.name.find(word) == std::string::npos) continue;
    const Timing first = time_case(c, Layouts::first, device);
    std::printf("%-24s %10.1f %10.1f %10.1f %10.1f\n", c.name.c_str(), first.microseconds,
                time_case(c, Layouts::last, device).microseconds,
                time_case(c, Layouts::last_to_first, device).microseconds,
                time_copy(first.bytes, device));
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace tenon::bench

int main(int count, char** arguments) {
  try {
    tenon::bench::run(tenon::Device(count > 1 ? arguments[1] : "cpu"),
                      count > 2 ? arguments[2] : "");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
