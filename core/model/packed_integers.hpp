// ONNX's integers of 2 and 4 bits. Tenon has no such types, so a constant of one is held as bytes,
// and only the operators that dequantise may read it.
#pragma once

#include "core/model/network.hpp"

namespace tenon::core::onnx {

// Sets `packed_bits` on the network's values and steps.
void mark_packed_integers(const ModelProto& model, Network& network);

// Whether the step reads packed integers, and is no operator that may.
bool misreads_packed_integers(const Network& network, const Step& step);

}  // namespace tenon::core::onnx
