#include "core/model/operator.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace tenon::core::onnx {
namespace {

using Table = std::map<std::string_view, Operator>;

Table make_table() {
  Table table;
  for (const auto family : {
           activation_operators,    arithmetic_operators,
           attention_operators,     block_quantized_operators,
           constant_operators,      control_flow_operators,
           convolution_operators,   experimental_operators,
           indexing_operators,      integer_product_operators,
           join_operators,          loss_operators,
           microsoft_operators,     ml_operators,
           normalization_operators, pooling_operators,
           product_operators,       qlinear_operators,
           quantization_operators,  random_operators,
           recurrent_operators,     reduction_operators,
           resize_operators,        sampling_operators,
           selection_operators,     sequence_operators,
           signal_operators,        view_operators,
       }) {
    for (const Operator& row : family()) {
      table.emplace(row.name, row);
    }
  }
  return table;
}

}  // namespace

const Operator* find_operator(std::string_view name) {
  // Never destroyed, since models may outlive main.
  static const Table& table = *new Table(make_table());
  const auto found = table.find(name);
  const Operator* built_in = found == table.end() ? nullptr : &found->second;
  const bool is_default_domain = name.find('.') == std::string_view::npos;
  if (built_in && is_default_domain) return built_in;
  const Operator* custom = find_custom_operator(name);
  return custom ? custom : built_in;
}

Limit one_of(std::string_view attribute, std::vector<std::string> words) {
  return [attribute, words = std::move(words)](const NodeProto& node) {
    const std::string word = node.attributes.text(attribute, words.front());
    return std::ranges::count(words, word) > 0 ? "" : concat(attribute, " '", word, "'");
  };
}

Limit type_in(std::string_view attribute) {
  return [attribute](const NodeProto& node) {
    const ElementType type{node.attributes.integer(attribute, 0)};
    const bool is_fine = type.code == 0 || type.dtype() != TENON_DTYPE_NONE;
    return is_fine ? "" : concat("the type ", type.name());
  };
}

Limit integer_in(std::string_view attribute, std::vector<int64_t> numbers) {
  return [attribute, numbers = std::move(numbers)](const NodeProto& node) {
    const int64_t number = node.attributes.integer(attribute, numbers.front());
    return std::ranges::count(numbers, number) > 0 ? "" : concat(attribute, " ", number);
  };
}

Limit only_attributes(std::vector<std::string_view> names) {
  return [names = std::move(names)](const NodeProto& node) -> std::string {
    for (const auto& [name, value] : node.attributes.all()) {
      if (std::ranges::count(names, name) == 0) return concat("the attribute '", name, "'");
    }
    return "";
  };
}

Limit no_inputs_from(std::size_t first, std::vector<std::string_view> names) {
  return [first, names = std::move(names)](const NodeProto& node) -> std::string {
    for (std::size_t input = first; input < node.inputs.size(); ++input) {
      if (node.inputs[input].empty()) continue;
      if (input - first < names.size()) return concat("the input '", names[input - first], "'");
      return concat("input ", input);
    }
    return "";
  };
}

}  // namespace tenon::core::onnx
