// `tenon inspect`: what a model is, or how it would run.
#include <iostream>

#include "cli/commands.hpp"
#include "cli/input_maker.hpp"
#include "cli/inputs.hpp"
#include "cli/printable.hpp"
#include "cli/session.hpp"

namespace tenon::cli {
namespace {

void print_labels(const Port& port) {
  const char* role = port.holds_label_indices ? "value" : "column";
  for (std::size_t i = 0; i < port.labels.size(); ++i) {
    std::cout << "    " << role << ' ' << i << ": " << printable(port.labels[i]) << '\n';
  }
}

void print_ports(const char* heading, const std::vector<Port>& ports) {
  std::cout << heading << '\n';
  for (const Port& port : ports) {
    std::cout << "  " << printable(port.name) << ": " << printable(describe_type(port));
    if (port.is_optional) std::cout << ", optional";
    if (port.steers_shapes) std::cout << ", steers shapes";
    if (port.holds_label_indices) std::cout << ", indices of labels";
    std::cout << '\n';
    print_labels(port);
  }
}

void print_opsets(const ModelInfo& info) {
  std::cout << "Opsets\n";
  for (const auto& [domain, version] : info.opsets) {
    std::cout << "  " << (domain.empty() ? "ai.onnx" : printable(domain)) << ": " << version
              << '\n';
  }
}

void print_metadata(const ModelInfo& info) {
  if (!info.metadata.empty()) std::cout << "Metadata\n";
  for (const auto& [key, value] : info.metadata) {
    std::cout << "  " << printable(key) << ": " << printable(value) << '\n';
  }
}

void print_description(const ModelInfo& info) {
  std::cout << "ONNX IR " << info.ir_version << ", opset " << info.opset;
  if (!info.producer.empty()) std::cout << ", made by " << printable(info.producer);
  std::cout << '\n' << info.weight_count << " weights, " << info.weight_bytes << " bytes\n";
  for (const std::string& location : info.weights_locations) {
    std::cout << "  in " << printable(location) << '\n';
  }
  print_opsets(info);
  print_metadata(info);
  print_ports("Inputs", info.inputs);
  print_ports("Outputs", info.outputs);
  std::cout << "Operators\n";
  for (const auto& [name, count] : info.operator_counts) {
    std::cout << "  " << printable(name) << ": " << count << '\n';
  }
  std::cout << (info.unsupported.empty() ? "Everything is supported.\n" : "Unsupported\n");
  for (const std::string& reason : info.unsupported) {
    std::cout << "  " << printable(reason) << '\n';
  }
}

void print_plan(const Arguments& arguments) {
  const Model model(arguments.model, {set_up_device(arguments), arguments.precision});
  const NamedTensors inputs = place_inputs(model, InputMaker(model, arguments).next());
  std::cout << RepeatedRun(model, inputs).plan(*arguments.plan) << '\n';
}

}  // namespace

void inspect(const Arguments& arguments) {
  if (arguments.plan) {
    print_plan(arguments);
  } else {
    print_description(Model::inspect(arguments.model));
  }
}

}  // namespace tenon::cli
