#include "cli/inputs.hpp"

#include <tenon/random.hpp>

#include <algorithm>
#include <iostream>
#include <stdexcept>

#include "cli/literal.hpp"
#include "cli/narrowing.hpp"
#include "cli/printable.hpp"

namespace tenon::cli {
namespace {

constexpr std::uint64_t kSeed = 0;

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

Tensor generate(const Port& port, const Generator& generator) {
  if (!port.dtype || !port.shape || port.steers_shapes) {
    throw std::runtime_error("input '" + port.name + "' (" + describe_type(port) + ") " +
                             (port.steers_shapes ? "steers shapes" : "cannot be made up") +
                             ": give it with --input " + port.name + "=FILE");
  }
  Shape shape;
  for (const Dimension& dimension : *port.shape) {
    shape.push_back(dimension.size >= 0 ? dimension.size : 1);
  }
  if (std::ranges::count(*port.shape, -1, &Dimension::size) > 0) {
    std::cerr << "tenon: made up input '" << printable(port.name) << "' ("
              << printable(describe_type(port)) << ") with 1 for each size that varies\n";
  }
  // Zeros and ones are valid as token ids, token types and masks alike.
  const Tensor values = is_floating_point(*port.dtype) ? randn(shape, {}, generator)
                                                       : randint(0, 2, shape, {}, generator);
  return values.to(*port.dtype);
}

const Port* find_input(const Model& model, const std::string& name) {
  const auto found = std::ranges::find(model.inputs(), name, &Port::name);
  return found == model.inputs().end() ? nullptr : &*found;
}

}  // namespace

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

NamedTensors read_or_generate_inputs(const Model& model, const std::vector<GivenInput>& files) {
  NamedTensors inputs = read_inputs(model, files);
  // A misspelt name is the better complaint, and the model makes it.
  const auto is_known = [&](const GivenInput& file) { return find_input(model, file.name); };
  if (!std::ranges::all_of(files, is_known)) return inputs;

  const Generator generator(kSeed);
  for (const Port& port : model.inputs()) {
    if (port.is_optional || inputs.contains(port.name)) continue;
    inputs[port.name] = generate(port, generator);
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
