// Inputs that are written out as JSON on the command line, such as [[1, 2], [3, 4]].
#pragma once

#include <tenon/model_info.hpp>
#include <tenon/tensor.hpp>

#include <string>

namespace tenon::cli {

// Whether the text after `--input NAME=` is meant as JSON, well formed or not. The name of an
// existing file never is.
bool is_literal(const std::string& text);

// A CPU tensor of the port's type. If the port has none: bool, int64 or float32, by the values.
Tensor parse_literal(const Port& port, const std::string& text);

}  // namespace tenon::cli
