// Patterns that exporters and quantisers write, and that Tenon computes in a better way.
#pragma once

#include "core/model/idioms/rewriter.hpp"

namespace tenon::core::onnx {

// Finds atan2, which PyTorch's exporters write as a division, an Atan and two Wheres. That form is
// NaN at the origin and -pi on the negative axis, where the empty bins of a spectrum lie.
void recognize_atan2(StepRewriter& rewriter, Step& step);

// Has a product or a lookup read quantised tensors as they are, and not the floats that they are
// dequantised to. Folding constants would otherwise make the weights large again.
void recognize_quantized(StepRewriter& rewriter, Step& step);

// A concatenation that repeats an earlier one and adds a part reads the earlier result. The
// optimiser then makes that a slice of the new one, so no part is copied again and again.
void extend_concatenation(StepRewriter& rewriter, Step& step);

}  // namespace tenon::core::onnx
