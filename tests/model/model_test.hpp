// The fixture of the tests that run models.
#pragma once

#include "tests/formats/onnx_writer.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {

inline Model from_file(const Message& file, const ModelOptions& options = {}) {
  return Model::from_bytes(file.data(), file.size(), options);
}

inline Tensor int64s(const Shape& values) {
  return tensor(values);
}

// An attribute that is a list of floats.
inline Message reals_attribute(const std::string& name, const std::vector<float>& values) {
  enum { kName = 1, kFloats = 7, kKind = 20, kKindOfFloats = 6 };
  Message message = field(kName, name) + field(kKind, kKindOfFloats);
  for (const float value : values) {
    message += float_field(kFloats, value);
  }
  return message;
}

// The numbers from 1 on, in row-major order.
inline Tensor counting(const Shape& shape) {
  const Tensor units = ones(shape);
  return (arange(units.numel()) + 1).to(DType::float32).reshape(shape);
}

class ModelTest : public DeviceTest {
 protected:
  static Model load(const GraphSpec& graph, int opset = 18) {
    return from_file(model_file(graph, opset), device());
  }

  // The first `count` outputs of one node. An input that is undefined is left out.
  static std::vector<Tensor> run_for(int count, const std::string& type, int opset,
                                     const std::vector<Tensor>& inputs,
                                     const Messages& attributes = {}) {
    GraphSpec graph;
    Names outputs;
    for (int i = 0; i < count; ++i) {
      graph.outputs.push_back(untyped(outputs.emplace_back("y" + std::to_string(i))));
    }
    Names names;
    std::vector<Tensor> given;
    for (const Tensor& input : inputs) {
      names.push_back(input.defined() ? "x" + std::to_string(names.size()) : "");
      if (!input.defined()) continue;
      graph.inputs.push_back(untyped(names.back()));
      given.push_back(input);
    }
    graph.nodes = {node(type, names, outputs, attributes)};
    std::vector<Tensor> results = load(graph, opset).run(given);
    for (Tensor& result : results) {
      result = result.cpu();
    }
    return results;
  }

  static Tensor run(const std::string& type, int opset, const std::vector<Tensor>& inputs,
                    const Messages& attributes = {}) {
    return run_for(1, type, opset, inputs, attributes).at(0);
  }
};

}  // namespace tenon::test
