// Converting an input to the model's type without losing its values.
#pragma once

#include <tenon/tensor.hpp>

#include <string>

namespace tenon::cli {

// Converts int64 to an integer type or bool, or floats to floats. Throws if an integer does not
// fit, or a float would become infinite.
Tensor narrow_input(const std::string& name, const Tensor& given, DType wanted);

// Throws the error for a value of the input `name` that `wanted` cannot hold.
[[noreturn]] void refuse_misfit(const std::string& name, const std::string& value, DType wanted);

}  // namespace tenon::cli
