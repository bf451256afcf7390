// Class labels, which are the only strings that a model may hold. A tensor of them holds their
// positions in a list, so it may be moved and picked from, but not computed with. Likewise the maps
// that a ZipMap makes stay a tensor, whose columns the labels name.
#pragma once

#include <string>
#include <vector>

#include "core/model/network.hpp"

namespace tenon::core::onnx {

// Follows labels from the steps and weights that hold them to the network's outputs, and changes
// those ports to describe the tensors that they will be. Returns what is unsupported.
std::vector<std::string> trace_labels(const ModelProto& model, Network& network);

// As decode_weights(), where the network's weights of labels become the numbers from 0 on.
std::vector<Tensor> decode_with_labels(const ModelProto& model, const Network& network,
                                       WeightsFiles& files);

}  // namespace tenon::core::onnx
