// The order of a block's steps, and how long its values are needed.
#pragma once

#include "core/model/network.hpp"

namespace tenon::core::onnx {

// Puts each step after those that it reads from, moving as few as it can, and finds the lifetimes.
void order_steps(Block& block);

// Fills in `last_readers`, `outer_values` and each step's `last_reads`. The blocks in the steps
// have had this done already.
void find_lifetimes(Block& block);

}  // namespace tenon::core::onnx
