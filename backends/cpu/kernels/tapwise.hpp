// Convolution as a product for each tap, over just the outputs for which that tap is inside the
// image. It is for windows that mostly cover padding, such as widely dilated ones on small maps.
#pragma once

#include "backends/cpu/kernels/family.hpp"

namespace tenon::cpu {

bool is_mostly_padding(const tenon_node& node);

// For weights in Packing::kFilters.
const Kernel& tapwise_kernel(const tenon_node& node);

}  // namespace tenon::cpu
