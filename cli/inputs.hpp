// Reading the inputs that --input gives, from files or literals.
#pragma once

#include <tenon/model.hpp>

#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace tenon::cli {

// Gives a literal the model's type. Converts a file from NumPy's default types where the model
// wants narrower ones, and says so. Whatever else is wrong is left for the model to report.
NamedTensors read_inputs(const Model& model, const std::vector<GivenInput>& given);

// Null if the model has no input of that name.
const Port* find_input(const Model& model, const std::string& name);

// Such as "int64 [batch, 128]".
std::string describe_type(const Port& port);

}  // namespace tenon::cli
