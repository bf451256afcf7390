// Writing and running nodes of the ai.onnx.ml domain.
#pragma once

#include <cmath>
#include <map>

#include "tests/model/model_test.hpp"

namespace tenon::test {

using Reals = std::vector<double>;

inline Message texts_attribute(const std::string& name, const Names& values) {
  enum { kName = 1, kStrings = 9, kKind = 20, kKindOfStrings = 8 };
  Message message = field(kName, name) + field(kKind, kKindOfStrings);
  for (const std::string& value : values) {
    message += field(kStrings, value);
  }
  return message;
}

inline Message tensor_attribute(const std::string& name, const Tensor& values) {
  enum { kName = 1, kTensor = 5, kKind = 20, kKindOfTensor = 4 };
  return field(kName, name) + field(kKind, kKindOfTensor) + field(kTensor, weight("", values));
}

// A node's attributes by name, so that a test can start from sound ones and change a few.
class Spec {
 public:
  explicit Spec(std::string type) : type_(std::move(type)) {}

  Spec integer(const std::string& name, int value) const {
    return with(name, attribute(name, value));
  }
  Spec real(const std::string& name, double value) const {
    return with(name, attribute(name, value));
  }
  Spec text(const std::string& name, const char* value) const {
    return with(name, attribute(name, value));
  }
  Spec integers(const std::string& name, const Shape& values) const {
    return with(name, attribute(name, values));
  }
  Spec reals(const std::string& name, const Reals& values) const {
    return with(name, reals_attribute(name, {values.begin(), values.end()}));
  }
  Spec texts(const std::string& name, const Names& values) const {
    return with(name, texts_attribute(name, values));
  }
  Spec table(const std::string& name, const Tensor& values) const {
    return with(name, tensor_attribute(name, values));
  }
  Spec without(const std::string& name) const {
    Spec changed = *this;
    changed.attributes_.erase(name);
    return changed;
  }

  // The node is called "it".
  Message as_node(const Names& inputs, const Names& outputs) const {
    enum { kName = 3, kDomain = 7 };
    Messages all;
    for (const auto& [name, message] : attributes_) {
      all.push_back(message);
    }
    return node(type_, inputs, outputs, all) + field(kName, "it") + field(kDomain, "ai.onnx.ml");
  }

  // A model of this node alone, which imports no opset of the default domain.
  Message as_model(const Message& input = untyped("x"), int opset = 5) const {
    enum { kGraph = 7, kOpset = 8, kNode = 1, kInput = 11, kOutput = 12, kDomain = 1 };
    const Names outputs = type_.ends_with("Classifier") ? Names{"label", "y"} : Names{"y"};
    Message graph = field(kNode, as_node({"x"}, outputs)) + field(kInput, input);
    for (const std::string& output : outputs) {
      graph += field(kOutput, untyped(output));
    }
    return field(kGraph, graph) + field(kOpset, field(kDomain, "ai.onnx.ml") + opset_import(opset));
  }

 private:
  Spec with(const std::string& name, const Message& message) const {
    Spec changed = *this;
    changed.attributes_[name] = message;
    return changed;
  }

  std::string type_;
  std::map<std::string, Message> attributes_;
};

inline Tensor matrix(std::int64_t columns, const Reals& values, DType dtype = DType::float32) {
  return tensor(values, Shape{std::ssize(values) / columns, columns}).to(dtype);
}

inline Tensor one_feature(const Reals& values, DType dtype = DType::float32) {
  return matrix(1, values, dtype);
}

inline double logistic(double x) {
  return 1 / (1 + std::exp(-x));
}

// A float32 matrix with these values, to within rounding.
inline testing::AssertionResult has_rows(const Tensor& actual, std::int64_t columns,
                                         const Reals& values) {
  return is_close(actual, matrix(columns, values), 1e-6);
}

class MlTest : public ModelTest {
 protected:
  static Model load_node(const Spec& spec) { return from_file(spec.as_model(), device()); }

  static Tensor scores(const Spec& spec, const Tensor& x) {
    return load_node(spec).run({x}).back();
  }
  static Tensor labels(const Spec& spec, const Tensor& x) {
    return load_node(spec).run({x}).front();
  }

  static testing::AssertionResult is_malformed(const Spec& spec, const std::string& phrase) {
    return fails([&] { load_node(spec); }, ErrorCode::format, {"node 'it'", phrase});
  }
  static testing::AssertionResult is_unsupported(const Spec& spec, const std::string& phrase) {
    return fails([&] { load_node(spec); }, ErrorCode::unsupported, {phrase});
  }
  static testing::AssertionResult refuses(const Spec& spec, const Tensor& x,
                                          const std::string& phrase) {
    return fails([&] { scores(spec, x); }, ErrorCode::invalid_argument, {"node 'it'", phrase});
  }
};

}  // namespace tenon::test
