// The part of a model that runs on the host while a plan is made.
#pragma once

#include "core/model/network.hpp"

namespace tenon::core::onnx {

// Room for a list of sizes, pads or splits. Work on anything larger belongs on the device.
inline constexpr int64_t kMaxHostElements = 64;

// Marks the values, steps and inputs of a network that steer shapes or branches.
void mark_shape_arithmetic(const ModelProto& model, Network& network);

// Whether a tensor that a plan is given should be read on the host and become part of its key.
bool is_worth_knowing(Steering steering, DType dtype, const Shape& shape);

}  // namespace tenon::core::onnx
