// `tenon run`: one run, with the outputs printed or written to files.
#include <iostream>
#include <stdexcept>

#include "cli/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/outputs.hpp"
#include "cli/printable.hpp"
#include "cli/reports.hpp"
#include "cli/session.hpp"
#include "system/folder.hpp"

namespace tenon::cli {
namespace {

void write_outputs(const Model& model, const std::vector<Tensor>& outputs,
                   const std::string& directory) {
  try {
    system::make_folders(directory);
  } catch (const system::Error& error) {
    throw std::runtime_error(directory + ": cannot make the directory: " + error.what());
  }
  const std::vector<std::string> paths = output_paths(directory, model.outputs());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    save_npy(paths[i], outputs[i]);
    std::cout << paths[i] << '\n';
  }
}

void print_outputs(const Model& model, const std::vector<Tensor>& outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    std::cout << printable(model.outputs()[i].name) << ":\n" << outputs[i] << '\n';
  }
}

}  // namespace

void run(const Arguments& arguments) {
  check_outputs(arguments);
  const Model model(arguments.model, {set_up_device(arguments), arguments.precision});
  const NamedTensors inputs = read_inputs(model, arguments.inputs);
  const std::vector<Tensor> outputs = model.run(inputs);
  model.device().synchronize();
  if (arguments.output_dir) {
    write_outputs(model, outputs, *arguments.output_dir);
  } else {
    print_outputs(model, outputs);
  }
  if (arguments.profile) {
    const RepeatedRun repeated(model, place_inputs(model, inputs));
    profile([&] { return repeated.time_kernels(); }, *arguments.profile, std::cout);
  }
}

}  // namespace tenon::cli
