#include "core/model/weights_summary.hpp"

#include <climits>
#include <span>

#include "core/support/overloaded.hpp"

namespace tenon::core::onnx {
namespace {

// Not byte_count(), which refuses high ranks: a model that cannot be loaded is still described.
std::uint64_t declared_bytes(const TensorProto& tensor) {
  std::uint64_t bytes = dtype_size(tensor.type.held_as());
  for (const int64_t size : tensor.shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) {
      malformed("weight '", tensor.name, "': no tensor has the shape [", join(tensor.shape, ", "),
                ']');
    }
  }
  const int bits = tensor.type.packed_bits();
  return bits > 0 ? (bytes * bits + CHAR_BIT - 1) / CHAR_BIT : bytes;
}

class WeightsCounter {
 public:
  WeightsCounter(const ModelProto& model, WeightsSummary& summary)
      : model_(model), summary_(summary) {}

  void add_graph(const GraphProto& graph) {
    for (const TensorId id : graph.initializers) {
      add_tensor(id);
    }
    add_nodes(graph.nodes);
  }

  void add_function(const FunctionProto& function) {
    add_tensors_among(function.defaults);
    add_nodes(function.nodes);
  }

 private:
  void add_nodes(const std::vector<NodeProto>& nodes) {
    for (const NodeProto& node : nodes) {
      if (node.type == "Constant") add_constant(node);
      if (model_.functions.contains(node.type)) add_tensors_among(node.attributes);
    }
  }

  void add_constant(const NodeProto& node) {
    const Overloaded add_value{
        [&](TensorId id) { add_tensor(id); },
        [&](float number) { add(sizeof number); },
        [&](int64_t number) { add(sizeof number); },
        [&](const std::vector<float>& list) { add(std::span(list).size_bytes()); },
        [&](const std::vector<int64_t>& list) { add(std::span(list).size_bytes()); },
        [](const auto& /*text_or_reference*/) {},
    };
    for (const auto& [name, value] : node.attributes.all()) {
      std::visit(add_value, value);
    }
  }

  // A function's Constant nodes may refer to its attributes for their values.
  void add_tensors_among(const Attributes& arguments) {
    for (const auto& [name, value] : arguments.all()) {
      if (const TensorId* id = std::get_if<TensorId>(&value)) add_tensor(*id);
    }
  }

  void add_tensor(TensorId id) {
    add(declared_bytes(model_.tensors[static_cast<std::size_t>(id)]));
  }

  void add(std::uint64_t bytes) {
    ++summary_.count;
    summary_.bytes += bytes;
  }

  const ModelProto& model_;
  WeightsSummary& summary_;
};

}  // namespace

WeightsSummary summarize_weights(const ModelProto& model) {
  WeightsSummary summary;
  WeightsCounter counter(model, summary);
  counter.add_graph(model.graph);
  for (const GraphProto& graph : model.subgraphs) {
    counter.add_graph(graph);
  }
  for (const auto& [type, function] : model.functions) {
    counter.add_function(function);
  }
  for (const TensorProto& tensor : model.tensors) {
    if (tensor.location) summary.locations.insert(*tensor.location);
  }
  return summary;
}

}  // namespace tenon::core::onnx
