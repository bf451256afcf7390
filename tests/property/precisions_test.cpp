// Random models with extreme masks, offsets and inputs give the float32 answer in every precision,
// to within its rounding.
#include <cmath>
#include <limits>

#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

constexpr int kModels = 200;
constexpr double kLowest = std::numeric_limits<float>::lowest();

// A chain of layers over [batch, heads, length, width], whose values stay near 1.
class RandomModel {
 public:
  explicit RandomModel(int seed)
      : choices_(seed), shape_{choices_.pick(1, 2), 2, one_of({3, 8, 19}), one_of({4, 8, 32})} {
    Array x = choices_.uniform(DType::float32, shape_);
    const double special = one_in(4) ? one_of({kNan, kInfinity}) : 0;
    x.values[choices_.pick(0, x.size() - 1)] = special;
    std::string value = add_input(to_tensor(x, Device::cpu()));
    for (std::int64_t count = choices_.pick(1, 3); count > 0; --count) {
      // The score of an infinite key hangs on the sign of a query, which rounding may flip.
      value = one_in(3) || std::isinf(special) ? dense(value) : attention(value);
    }
    if (one_in(3)) value = one_in(2) ? offset_logits(value) : masked_pool(value);
    graph_.outputs = {untyped(value)};
  }

  Tensor run(Device device, Precision precision) const {
    ModelOptions options(device);
    options.precision = precision;
    return from_file(model_file(graph_), options).run(inputs_)[0];
  }

  // With every value as an output, the optimiser has nothing to rewrite.
  Tensor run_node_by_node() const {
    GraphSpec graph = graph_;
    for (std::size_t i = 0; i + 1 < graph.nodes.size(); ++i) {
      graph.outputs.push_back(untyped("t" + std::to_string(i)));
    }
    return from_file(model_file(graph)).run(inputs_)[0];
  }

  const std::string& listing() const { return listing_; }

 private:
  bool one_in(std::int64_t count) { return choices_.pick(1, count) == 1; }

  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[choices_.pick(0, std::ssize(options) - 1)];
  }

  std::string add_input(const Tensor& values) {
    std::string name = "x" + std::to_string(inputs_.size());
    graph_.inputs.push_back(untyped(name));
    inputs_.push_back(values);
    return name;
  }

  std::string add_operand(const Tensor& values) {
    if (one_in(2)) return add_input(values);
    std::string name = "w" + std::to_string(graph_.weights.size());
    graph_.weights.push_back(weight(name, values));
    return name;
  }

  std::string add_uniform(const Shape& shape, double bound = 1) {
    return add_operand(
        to_tensor(choices_.uniform(DType::float32, shape, -bound, bound), Device::cpu()));
  }

  std::string add_node(const std::string& type, const Names& inputs,
                       const Messages& attributes = {}) {
    std::string name = "t" + std::to_string(graph_.nodes.size());
    graph_.nodes.push_back(node(type, inputs, {name}, attributes));
    listing_ += name + " = " + type + testing::PrintToString(inputs) + '\n';
    return name;
  }

  // `hidden` in some places along the last dimension, or now and then in all of them.
  std::string add_mask(std::int64_t length, double hidden, bool may_hide_all) {
    std::vector<double> values(length, hidden);
    for (std::int64_t shown = choices_.pick(may_hide_all ? 0 : 1, 2); shown > 0; --shown) {
      values[choices_.pick(0, length - 1)] = 0;
    }
    return add_operand(tensor(values).to(DType::float32));
  }

  std::string project(const std::string& x) {
    const std::int64_t width = shape_.back();
    return add_node("MatMul", {x, add_uniform({width, width}, 1.5 / std::sqrt(width))});
  }

  std::string dense(const std::string& x) {
    std::string y = project(x);
    if (one_in(2)) y = add_node("Add", {y, add_uniform({shape_.back()})});
    if (one_in(3)) y = add_node("Mul", {y, add_uniform({shape_.back()})});
    return one_in(3) ? add_node("Add", {y, x}) : y;
  }

  std::string attention(const std::string& x) {
    // A whole row of 2^23 would round the scores to whole numbers, which is not continuous.
    const double hidden = one_of({kLowest, kLowest, -kInfinity, -1e9, -1e4, -0x1p23});
    const std::string mask = add_mask(shape_[2], hidden, hidden != -0x1p23);
    const std::string scale = add_operand(full({}, 1 / std::sqrt(shape_.back())));
    const std::string keys = add_node("Transpose", {x}, {attribute("perm", Shape{0, 1, 3, 2})});
    std::string scores = add_node("MatMul", {project(x), keys});
    const bool masks_first = one_in(2);
    if (masks_first) scores = add_node("Add", {scores, mask});
    scores = add_node("Mul", {scores, scale});
    if (!masks_first) scores = add_node("Add", {scores, mask});
    std::string weights = add_node("Softmax", {scores});
    if (one_in(3)) {
      weights = add_node("Where", {add_node("IsNaN", {weights}), add_operand(zeros({})), weights});
    }
    return add_node("MatMul", {weights, add_uniform(shape_)});
  }

  std::string offset_logits(const std::string& x) {
    const std::string offset = add_mask(shape_.back(), one_of({kLowest, -1e9, 0x1p23}), true);
    return add_node("Mul", {add_node("Add", {project(x), offset}), add_operand(full({}, 0.5))});
  }

  std::string masked_pool(const std::string& x) {
    const std::string masked = add_node("Add", {x, add_mask(shape_.back(), -1e9, true)});
    return add_node("MaxPool", {masked}, {attribute("kernel_shape", Shape{2, 2})});
  }

  Inputs choices_;
  Shape shape_;
  GraphSpec graph_;
  std::vector<Tensor> inputs_;
  std::string listing_;
};

class Precisions : public DeviceTest {
 protected:
  static void expect_float32_answers(Precision precision, double rounding) {
    for (int seed = 0; seed < kModels; ++seed) {
      const RandomModel model(seed);
      Expected expected = to_array(model.run_node_by_node());
      for (std::int64_t i = 0; i < expected.exact.size(); ++i) {
        const auto size = static_cast<double>(std::abs(expected.exact.values[i]));
        // Float32 itself resolves scores near -1e4 only to a thousandth.
        expected.slack[i] = (8 * rounding + 0x1p-10) * std::max(1.0, size);
      }
      ASSERT_TRUE(matches(model.run(device(), precision), expected)) << "model " << seed << ":\n"
                                                                     << model.listing();
    }
  }
};
TENON_TEST_ON_DEVICES(Precisions);

TEST_P(Precisions, TheModelsOwnKeepsExtremeValues) {
  expect_float32_answers(Precision::model, epsilon(DType::float32));
}

TEST_P(Precisions, Tf32KeepsExtremeValues) {
  expect_float32_answers(Precision::tf32, epsilon(DType::float16));
}

TEST_P(Precisions, Float16KeepsExtremeValues) {
  expect_float32_answers(Precision::f16, epsilon(DType::float16));
}

TEST_P(Precisions, Bfloat16KeepsExtremeValues) {
  expect_float32_answers(Precision::bf16, epsilon(DType::bfloat16));
}

}  // namespace
}  // namespace tenon::test
