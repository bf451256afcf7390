// Sparing a prompt the logits of all but its last token.
#pragma once

#include "core/model/network.hpp"

namespace tenon::core::generation {

// Has the product that makes `logits` read only its last row, if that product can be found and
// nothing else needs the other rows. The steps must then be ordered again.
void keep_last_position(onnx::Network& network, onnx::ValueId logits);

}  // namespace tenon::core::generation
