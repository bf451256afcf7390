#include "core/model/network.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/formats/elements.hpp"
#include "core/model/operator.hpp"
#include "core/model/operators/ml/labels.hpp"
#include "core/model/order.hpp"
#include "core/model/packed_integers.hpp"
#include "core/model/shape_arithmetic.hpp"
#include "core/model/unsupported.hpp"
#include "core/support/overloaded.hpp"

namespace tenon::core::onnx {
namespace {

// The names of one graph, or of one call of a function.
struct Scope {
  const Scope* outer = nullptr;
  const Attributes* arguments = nullptr;  // Inside a function.
  int64_t opset = 0;
  int depth = 0;
  std::unordered_map<std::string_view, ValueId> names;

  std::optional<ValueId> find(std::string_view name) const {
    const auto found = names.find(name);
    if (found != names.end()) return found->second;
    return outer ? outer->find(name) : std::nullopt;
  }
};

// Roughly the memory that a copy of the node takes, beyond its own size.
std::size_t footprint(const NodeProto& node) {
  const auto of_texts = [](const std::vector<std::string>& texts) {
    std::size_t bytes = texts.size() * sizeof(std::string);
    for (const std::string& text : texts) {
      bytes += text.size();
    }
    return bytes;
  };
  const Overloaded of_value{
      of_texts,
      [](const std::string& text) { return text.size(); },
      [](const std::vector<int64_t>& list) { return list.size() * sizeof(int64_t); },
      [](const std::vector<float>& list) { return list.size() * sizeof(float); },
      []<class T>(const T& /*small*/) { return sizeof(T); },
  };
  std::size_t bytes =
      node.name.size() + node.type.size() + of_texts(node.inputs) + of_texts(node.outputs);
  for (const auto& attribute : node.attributes.all()) {
    bytes += sizeof attribute + attribute.first.size() + std::visit(of_value, attribute.second);
  }
  return bytes;
}

void mark_repeated(Block& block) {
  if (std::exchange(block.is_repeated, true)) return;
  for (Step& step : block.steps) {
    std::ranges::for_each(step.blocks, mark_repeated);
  }
}

class Linker {
 public:
  Linker(const ModelProto& model, Network& network) : model_(model), network_(network) {}

  // Up to IR version 3 every weight had to be listed among its graph's inputs. So those of a
  // subgraph count as inputs only if its node has an argument for each.
  Block link_graph(const GraphProto& graph, Scope scope, std::size_t argument_count) {
    check_nesting(scope.depth);
    Block block{.declared_outputs = graph.outputs};
    for (const TensorId id : graph.initializers) {
      link_weight(id, scope);
    }
    for (const ValueInfo& input : graph.inputs) {
      const ValueId value = link_input(input.name, scope);
      if (network_.values[value].weight && argument_count != graph.inputs.size()) continue;
      block.inputs.push_back(value);
      block.declared_inputs.push_back(input);
    }
    link_nodes(graph.nodes, scope, block);
    for (const ValueInfo& output : graph.outputs) {
      block.outputs.push_back(find_output(output.name, scope));
    }
    order_steps(block);
    return block;
  }

 private:
  ValueId define(std::string_view name, Scope& scope) {
    if (name.empty()) return kNoValue;
    const ValueId value = network_.values.size();
    if (!scope.names.emplace(name, value).second)
      malformed("the value '", name, "' is defined twice");
    network_.values.emplace_back();
    return value;
  }

  void link_weight(TensorId id, Scope& scope) {
    const TensorProto& tensor = model_.tensors[static_cast<std::size_t>(id)];
    if (tensor.name.empty()) malformed("a weight has no name");
    const ValueId value = define(tensor.name, scope);
    network_.values[value].weight = id;
    // Refuses a shape that no tensor can have.
    about(concat("weight '", tensor.name, "'"),
          [&] { byte_count(Dims(tensor.shape), tensor.type.held_as()); });
  }

  // An input that is a weight too has that weight for its default.
  ValueId link_input(std::string_view name, Scope& scope) {
    if (name.empty()) malformed("an input has no name");
    const auto found = scope.names.find(name);
    const bool is_weight = found != scope.names.end() && network_.values[found->second].weight;
    return is_weight ? found->second : define(name, scope);
  }

  static ValueId find_output(std::string_view name, const Scope& scope) {
    const ValueId value = scope.find(name).value_or(kNoValue);
    if (value == kNoValue) malformed("nothing defines the output '", name, "'");
    return value;
  }

  void link_nodes(const std::vector<NodeProto>& nodes, Scope& scope, Block& block) {
    for (const NodeProto& node : nodes) {
      for (const std::string& name : node.outputs) {
        define(name, scope);
      }
    }
    for (const NodeProto& node : nodes) {
      Step step = link_node(node, scope);
      const auto function = model_.functions.find(node.type);
      if (function == model_.functions.end()) {
        block.steps.push_back(std::move(step));
      } else {
        inline_call(function->second, step, scope.depth + 1, block);
      }
    }
  }

  Step link_node(const NodeProto& node, const Scope& scope) {
    check_node_count(++step_count_);
    Step step{node, find_operator(node.type), scope.opset};
    if (scope.arguments) {
      step.node.attributes.resolve(*scope.arguments);
      count_inlined(step.node);
    }
    for (const std::string& name : node.inputs) {
      const std::optional<ValueId> input = scope.find(name);
      if (!input && !name.empty() && !model_.has_sparse_initializers) {
        malformed(describe(node), " reads '", name, "', which nothing defines");
      }
      step.inputs.push_back(input.value_or(kNoValue));
    }
    for (const std::string& name : node.outputs) {
      step.outputs.push_back(scope.find(name).value_or(kNoValue));
    }
    for (const auto& [name, id] : step.node.attributes.graphs()) {
      const Scope inner{&scope, scope.arguments, scope.opset, scope.depth + 1};
      const GraphProto& graph = model_.subgraphs[static_cast<std::size_t>(id)];
      step.blocks.push_back(link_graph(graph, inner, body_arguments(step).size()));
      step.blocks.back().name = name;
      if (step.op && step.op->iterates) mark_repeated(step.blocks.back());
    }
    return step;
  }

  // Functions that call each other twice can turn a small file into any amount of memory.
  void count_inlined(const NodeProto& node) {
    constexpr std::size_t kMaxInlinedBytes = std::size_t{512} << 20;
    inlined_bytes_ += footprint(node);
    if (inlined_bytes_ <= kMaxInlinedBytes) return;
    fail(TENON_ERROR_UNSUPPORTED, "inlining the model's functions is past the limit of ",
         format_bytes(kMaxInlinedBytes), " of names and attributes");
  }

  void inline_call(const FunctionProto& function, const Step& call, int depth, Block& block) {
    check_nesting(depth);
    if (call.inputs.size() > function.inputs.size() ||
        call.outputs.size() > function.outputs.size()) {
      malformed(describe(call.node), " has more inputs or outputs than its function");
    }
    Attributes arguments = call.node.attributes;
    arguments.complete(function.defaults);
    Scope scope{nullptr, &arguments, function.opset.value_or(call.opset), depth};
    for (std::size_t i = 0; i < function.inputs.size(); ++i) {
      scope.names[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : kNoValue;
    }
    link_nodes(function.nodes, scope, block);
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      const NodeProto identity{.name = call.node.name, .type = "Identity"};
      block.steps.push_back({identity,
                             find_operator(identity.type),
                             scope.opset,
                             {find_output(function.outputs[i], scope)},
                             {call.outputs[i]}});
    }
  }

  const ModelProto& model_;
  Network& network_;
  std::size_t step_count_ = 0;
  std::size_t inlined_bytes_ = 0;
};

// A name that leaves room for the cause of an error in a backend's message, which is a C string of
// a fixed size.
std::string abridged(const std::string& name) {
  constexpr std::size_t kMaxBytes = 256;
  std::size_t length = std::min(name.find('\0'), kMaxBytes);
  if (length >= name.size()) return name;
  const auto continues_utf8_sequence = [](char byte) { return (byte & 0xC0) == 0x80; };
  while (length > 0 && continues_utf8_sequence(name[length])) {
    --length;
  }
  return name.substr(0, length) + "...";
}

}  // namespace

std::span<const ValueId> body_arguments(const Step& step) {
  const bool keeps_first = step.node.type == "If" || (step.node.type == "Scan" && step.opset < 9);
  return std::span(step.inputs).subspan(keeps_first && !step.inputs.empty() ? 1 : 0);
}

std::string describe(const NodeProto& node) {
  if (!node.name.empty()) return concat(node.type, " node '", abridged(node.name), "'");
  if (node.outputs.empty()) return concat("a ", node.type, " node");
  return concat("the ", node.type, " node that gives '", abridged(node.outputs.front()), "'");
}

Network::Network(const ModelProto& model)
    : metadata(model.metadata), ir_version(model.ir_version), opset(model.opset.value_or(0)) {
  main = Linker(model, *this).link_graph(model.graph, {.opset = opset}, model.graph.inputs.size());
  for (std::size_t i = 0; i < main.inputs.size(); ++i) {
    const ValueId value = main.inputs[i];
    inputs.push_back({model.graph.inputs[i], value, values[value].weight.has_value()});
  }
  std::ranges::stable_sort(inputs, {}, &Port::has_default);
  for (std::size_t i = 0; i < main.outputs.size(); ++i) {
    outputs.push_back({model.graph.outputs[i], main.outputs[i]});
  }
  weights = summarize_weights(model);
  mark_packed_integers(model, *this);
  mark_shape_arithmetic(model, *this);
  const std::vector<std::string> misused_labels = trace_labels(model, *this);
  unsupported = list_unsupported(model, *this);
  unsupported.insert(unsupported.end(), misused_labels.begin(), misused_labels.end());
}

}  // namespace tenon::core::onnx
