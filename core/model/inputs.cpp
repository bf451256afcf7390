#include "core/model/inputs.hpp"

#include <algorithm>
#include <map>

namespace tenon::core::onnx {
namespace {

constexpr std::string_view kOp = "run";

// Such as "int64[batch, 128]".
std::string expected_of(const ValueInfo& declared) {
  std::string text = declared.type ? declared.type->name() : "a tensor";
  if (!declared.shape) return text;
  std::vector<std::string> sizes;
  for (const Dimension& dimension : *declared.shape) {
    const std::string name = dimension.name.empty() ? "?" : dimension.name;
    sizes.push_back(dimension.size >= 0 ? concat(dimension.size) : name);
  }
  return concat(text, '[', join(sizes, ", "), ']');
}

std::string list_required(std::span<const Port> ports) {
  std::vector<std::string> entries;
  for (const Port& port : ports) {
    if (port.has_default) continue;
    entries.push_back(concat("'", port.declared.name, "' (", expected_of(port.declared), ")"));
  }
  return entries.empty() ? "no inputs" : join(entries, ", ");
}

std::size_t position_of(std::span<const Port> ports, std::string_view name) {
  const auto found =
      std::ranges::find_if(ports, [&](const Port& port) { return port.declared.name == name; });
  if (found == ports.end()) {
    reject(kOp, "the model has no input '", name, "'; it takes ", list_required(ports));
  }
  return found - ports.begin();
}

bool fits(const ValueInfo& declared, const Tensor& input) {
  if (declared.type && declared.type->dtype() != input.dtype) return false;
  const auto allows = [](const Dimension& dimension, Size size) {
    return dimension.size < 0 || dimension.size == size;
  };
  return !declared.shape || std::ranges::equal(*declared.shape, input.shape, allows);
}

void check_input(const Port& port, const Tensor& input, const Device& device) {
  const std::string& name = port.declared.name;
  if (!input.defined()) reject(kOp, "input '", name, "' is null or undefined");
  if (!fits(port.declared, input)) {
    reject(kOp, "input '", name, "' is ", input, ", but the model takes ",
           expected_of(port.declared));
  }
  if (&input.device() != &device && !input.device().is_host()) {
    reject(kOp, "input '", name, "' is on ", input.device(), ", but the model is on ", device);
  }
}

// Empty if there is none.
std::string find_disagreement(std::span<const Port> ports, std::span<const Tensor> inputs) {
  struct Use {
    std::string_view input;
    Size size;
  };
  std::map<std::string_view, Use> first_uses;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const ValueInfo& declared = ports[i].declared;
    if (!declared.shape || !inputs[i].defined()) continue;
    for (int dim = 0; dim < inputs[i].rank(); ++dim) {
      const std::string& name = (*declared.shape)[dim].name;
      const Use use{declared.name, inputs[i].shape[dim]};
      const Use& first = first_uses.emplace(name, use).first->second;
      if (name.empty() || first.size == use.size) continue;
      return concat("the dimension '", name, "' is ", first.size, " in input '", first.input,
                    "' but ", use.size, " in input '", use.input, "'");
    }
  }
  return "";
}

}  // namespace

std::vector<Tensor> match_inputs(std::span<const Port> ports, std::span<const GivenInput> given,
                                 const Device& device) {
  std::vector<Tensor> inputs(ports.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    const std::size_t position = given[i].name ? position_of(ports, *given[i].name) : i;
    if (position >= ports.size()) {
      reject(kOp, given.size(), " inputs are too many; the model takes ", list_required(ports));
    }
    const Port& port = ports[position];
    if (inputs[position].defined()) reject(kOp, "input '", port.declared.name, "' is given twice");
    check_input(port, given[i].tensor, device);
    inputs[position] = given[i].tensor;
  }
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (inputs[i].defined() || ports[i].has_default) continue;
    reject(kOp, "input '", ports[i].declared.name, "' is missing; the model takes ",
           list_required(ports));
  }
  return inputs;
}

void rethrow_with_disagreement(const Error& error, std::span<const Port> ports,
                               std::span<const Tensor> inputs) {
  const std::string disagreement = find_disagreement(ports, inputs);
  if (disagreement.empty()) fail(error.status(), error.what());
  fail(error.status(), error.what(), "; note that ", disagreement);
}

}  // namespace tenon::core::onnx
