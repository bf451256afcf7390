// Checks of values that the host cannot see, because they are on a device or not yet computed.
#pragma once

#include <string_view>

#include "core/tensor/tensor.hpp"

namespace tenon::core {

// Unless all the bools are true, gives TENON_ERROR_INVALID_ARGUMENT with this message: at once on
// the CPU, and at the next wait elsewhere. A '#' in the message becomes the row-major position of
// the first false one. A capture keeps the check, whether or not anything uses what it guards.
void assert_all(const Tensor& holds, std::string_view message);

}  // namespace tenon::core
