// The PTX of scalar_functions.cu, cut into functions so that a generated module holds only those
// that it uses. The driver's time to compile a module grows with all of its text.
#pragma once

#include <string>
#include <string_view>

#include <tenon/plugin.h>

namespace tenon::cuda {

struct ScalarFunction {
  std::string_view name;
  // A block in braces. It reads the registers `first` and `second`, writes `result`, and returns.
  std::string_view body;
};

// Throws if the types do not suit the opcode.
ScalarFunction scalar_function(tenon_opcode opcode, tenon_dtype result, tenon_dtype argument);

// The definitions of the helpers and tables that the bodies in this text need.
std::string define_helpers(std::string_view text);

}  // namespace tenon::cuda
