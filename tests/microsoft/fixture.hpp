// The fixture of the tests of ONNX Runtime's own operators.
#pragma once

#include <map>

#include "tests/model/model_test.hpp"

namespace tenon::test {

inline constexpr double kRounding = 2e-5;

inline Message microsoft_node(const std::string& type, const Names& inputs, const Names& outputs,
                              const Messages& attributes = {}) {
  constexpr int kDomain = 7;
  return node(type, inputs, outputs, attributes) + field(kDomain, "com.microsoft");
}

inline Tensor int32s(const Shape& values) {
  return tensor(values).to(DType::int32);
}

class MicrosoftTest : public ModelTest {
 protected:
  using Tensors = std::vector<Tensor>;

  // One node, which leaves out the inputs that are undefined and the outputs that have no name.
  // The model is kept for later calls that differ only in sizes and values.
  Tensors call(const std::string& type, const Tensors& inputs, const Messages& attributes = {},
               const Names& outputs = {"y"}) {
    GraphSpec graph;
    Names names;
    Tensors given;
    for (const Tensor& input : inputs) {
      names.push_back(input.defined() ? "x" + std::to_string(names.size()) : "");
      if (!input.defined()) continue;
      graph.inputs.push_back(untyped(names.back()));
      given.push_back(input);
    }
    for (const std::string& name : outputs) {
      if (!name.empty()) graph.outputs.push_back(untyped(name));
    }
    graph.nodes = {microsoft_node(type, names, outputs, attributes)};
    const Message file = model_file(graph);
    if (!models_.contains(file)) models_.emplace(file, from_file(file, device()));
    Tensors results = models_.at(file).run(given);
    for (Tensor& result : results) {
      result = result.cpu();
    }
    return results;
  }

  testing::AssertionResult gives(const Tensor& wanted, const std::string& type,
                                 const Tensors& inputs, const Messages& attributes = {}) {
    return is_close(call(type, inputs, attributes).at(0), wanted, kRounding);
  }

  testing::AssertionResult rejects(const std::string& cause, const std::string& type,
                                   const Tensors& inputs, const Messages& attributes = {},
                                   ErrorCode code = ErrorCode::invalid_argument) {
    return fails([&] { call(type, inputs, attributes); }, code, {type, cause});
  }

  // On the CPU, where the references are computed.
  Tensor normal(const Shape& shape) { return randn(shape, {}, generator_); }

 private:
  std::map<Message, Model> models_;
  Generator generator_{1};
};

}  // namespace tenon::test
