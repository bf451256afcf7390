#include "cli/inputs.hpp"

#include <algorithm>
#include <iostream>
#include <stdexcept>

#include "cli/literal.hpp"
#include "cli/narrowing.hpp"
#include "cli/printable.hpp"

namespace tenon::cli {
namespace {

// A file of several tensors holds an input under its name.
Tensor read_file(const GivenInput& file) {
  if (!file.source.ends_with(".safetensors")) return load_tensor(file.source);
  const NamedTensors tensors = load_safetensors(file.source);
  if (tensors.size() == 1) return tensors.begin()->second;
  if (tensors.contains(file.name)) return tensors.at(file.name);
  throw std::runtime_error(file.source + ": none of its " + std::to_string(tensors.size()) +
                           " tensors is named '" + file.name + "'");
}

bool is_stand_in(DType given, DType wanted) {
  if (given == wanted) return false;
  if (given == DType::int64) return !is_floating_point(wanted);
  if (given == DType::float64) return is_floating_point(wanted);
  // NumPy has no bfloat16.
  return given == DType::float32 && wanted == DType::bfloat16;
}

Tensor convert(const Port& port, const Tensor& given) {
  if (!port.dtype || !is_stand_in(given.dtype(), *port.dtype)) return given;
  Tensor converted = narrow_input(port.name, given, *port.dtype);
  std::cerr << "tenon: converted input '" << printable(port.name) << "' from " << given.dtype()
            << " to " << *port.dtype << '\n';
  return converted;
}

}  // namespace

const Port* find_input(const Model& model, const std::string& name) {
  const auto found = std::ranges::find(model.inputs(), name, &Port::name);
  return found == model.inputs().end() ? nullptr : &*found;
}

NamedTensors read_inputs(const Model& model, const std::vector<GivenInput>& given) {
  NamedTensors inputs;
  for (const GivenInput& input : given) {
    const Port* found = find_input(model, input.name);
    const Port port = found ? *found : Port{.name = input.name};
    inputs[input.name] =
        input.is_literal ? parse_literal(port, input.source) : convert(port, read_file(input));
  }
  return inputs;
}

std::string describe_type(const Port& port) {
  std::string text = port.dtype ? to_string(*port.dtype) : "unknown type";
  if (!port.shape) return text + ", any shape";
  text += " [";
  for (const Dimension& dimension : *port.shape) {
    if (&dimension != &port.shape->front()) text += ", ";
    if (dimension.size >= 0) {
      text += std::to_string(dimension.size);
    } else {
      text += dimension.name.empty() ? "?" : dimension.name;
    }
  }
  return text + "]";
}

}  // namespace tenon::cli
