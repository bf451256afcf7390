#pragma once

#include <tenon/c/tensor.h>

#include <string>

#include "core/tensor/tensor.hpp"

namespace tenon::core {

inline constexpr tenon_print_options kDefaultPrinting{.size = sizeof(tenon_print_options),
                                                      .notation = TENON_NOTATION_GENERAL,
                                                      .precision = 6,
                                                      .threshold = 1000,
                                                      .edge_items = 3,
                                                      .line_width = 100};

// The values, shortened if there are many, with the shape, type and device.
std::string print(const Tensor& x, const tenon_print_options& options = kDefaultPrinting);

}  // namespace tenon::core
