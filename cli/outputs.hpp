// The files that the command writes, and those that it must never write over.
#pragma once

#include <tenon/model_info.hpp>

#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace tenon::cli {

// Where --output-dir puts each of a model's outputs.
std::vector<std::string> output_paths(const std::string& directory,
                                      const std::vector<Port>& outputs);

// Throws if a file that the arguments ask for would replace one of the inputs, another output, or
// any model. It writes nothing and reads no weights, so it is the first thing that a command does.
void check_outputs(const Arguments& arguments);

}  // namespace tenon::cli
