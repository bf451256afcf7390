// Convolution with many narrow groups, as in ResNeXt and RegNet.
#pragma once

#include "backends/cpu/kernels/family.hpp"

namespace tenon::cpu {

// For weights in Packing::kFilters. Null unless it suits the node.
const Kernel* grouped_kernel(const tenon_node& node);

}  // namespace tenon::cpu
