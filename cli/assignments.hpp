// The options of the form NAME=VALUE. Each function throws CLI::ValidationError for a wrong call.
#pragma once

#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace tenon::cli {

// Adds an --input. It splits at the first `=`, since a path may hold one.
void add_input(const std::string& assignment, std::vector<GivenInput>& inputs);

// Adds a --dim. It splits at the last `=`, since a dimension's name may hold one.
void add_dim(const std::string& assignment, NamedSizes& dims);

}  // namespace tenon::cli
