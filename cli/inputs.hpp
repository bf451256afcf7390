// A model's inputs: read from files, or made up.
#pragma once

#include <tenon/model.hpp>

#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace tenon::cli {

// Gives a literal the model's type. Converts a file from NumPy's default types where the model
// wants narrower ones, and says so. Whatever else is wrong is left for the model to report.
NamedTensors read_inputs(const Model& model, const std::vector<GivenInput>& given);

// The same, with seeded values for the inputs that have no file.
NamedTensors read_or_generate_inputs(const Model& model, const std::vector<GivenInput>& files);

// Such as "int64 [batch, 128]".
std::string describe_type(const Port& port);

}  // namespace tenon::cli
