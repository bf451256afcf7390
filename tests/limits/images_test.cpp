// Operators on images need memory in proportion to their inputs and outputs. Each of these would
// need more than the address space has if it held a copy for each tap.
#include "tests/limits/capped.hpp"
#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

class CappedImages : public Capped {
 protected:
  // The last output of one node.
  static Tensor run(const std::string& type, const std::vector<Tensor>& inputs,
                    const Messages& attributes, const Names& outputs = {"y"}) {
    GraphSpec graph{{}, {untyped(outputs.back())}};
    Names names;
    std::vector<Tensor> given;
    for (const Tensor& input : inputs) {
      names.push_back(input.defined() ? "x" + std::to_string(names.size()) : "");
      if (!input.defined()) continue;
      graph.inputs.push_back(untyped(names.back()));
      given.push_back(input);
    }
    graph.nodes = {node(type, names, outputs, attributes)};
    return from_file(model_file(graph, 22)).run(given).at(0);
  }
};

TEST_F(CappedImages, AHugePhotographIsNotCopiedAsFloats) {
  const Tensor photo = full({1, 4, 16384, 16384}, 7, DType::uint8);
  const Tensor small = run("Resize", {photo, {}, {}, int64s({1, 4, 8, 8})},
                           {attribute("mode", "linear"), attribute("antialias", 1)});
  EXPECT_TRUE(is_close(small, full({1, 4, 8, 8}, 7, DType::uint8)));
  const Messages eighths{attribute("kernel_shape", Shape{2048, 2048}),
                         attribute("strides", Shape{2048, 2048})};
  EXPECT_TRUE(is_close(run("MaxPool", {photo}, eighths), small));
}

TEST_F(CappedImages, LargeWindowsAreNotUnfolded) {
  const Tensor x = ones({1, 1, 600, 600});
  const Messages window{attribute("kernel_shape", Shape{81, 81})};
  EXPECT_EQ(run("MaxPool", {x}, window, {"y", "places"}).amax().item<std::int64_t>(), 519 * 601);
  EXPECT_TRUE(is_close(run("LpPool", {x}, window), full({1, 1, 520, 520}, 81.0F), 1e-6));
}

TEST_F(CappedImages, ALongStrideIsNotSpreadOutWithZeros) {
  const Tensor y = run("ConvTranspose", {ones({1, 2048, 1000}), ones({2048, 1, 3})},
                       {attribute("strides", Shape{1000})});
  EXPECT_EQ(y.sum().item<float>(), 2048 * 3000);
}

TEST_F(CappedImages, AHugeRegionCostsNoMoreThanItsImage) {
  const Tensor regions = tensor<float>({-1e6, -1e6, 1e6, 1e6}, {1, 4});
  const Tensor y = run("RoiAlign", {full({1, 8, 9, 9}, 4e12F), regions, int64s({0})}, {});
  EXPECT_TRUE(is_close(y, full({1, 8, 1, 1}, 121.0F), 1e-4));
}

TEST_F(CappedImages, DeformedWindowsAreSampledABlockAtATime) {
  const Tensor y =
      run("DeformConv",
          {ones({1, 1024, 120, 120}), ones({1, 1024, 11, 11}), zeros({1, 242, 110, 110})}, {});
  EXPECT_TRUE(is_close(y, full({1, 1, 110, 110}, 1024.0F * 121)));
}

}  // namespace
}  // namespace tenon::test
