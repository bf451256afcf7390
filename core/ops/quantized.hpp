// Products of 8-bit integers, whose sums are exact. <tenon/plugin/node.h> has the formulas.
#pragma once

#include "core/node/node.hpp"
#include "core/ops/quantize.hpp"
#include "core/ops/window.hpp"

namespace tenon::core {

inline bool is_byte_integer(DType dtype) {
  return dtype == TENON_INT8 || dtype == TENON_UINT8;
}

// What becomes of a product's sums. Each tensor may be undefined.
struct Rescaling {
  // int32 for the sums themselves, float32 for reals, or an 8-bit type for reals quantised again.
  DType dtype = TENON_FLOAT32;
  Tensor offset;  // int32, for each column or channel: added to the sums.
  Tensor bias;    // For each column or channel: added to the reals.
  tenon_epilogue epilogue{};
  Tensor scale;  // These two are an 8-bit result's.
  Tensor zero_point;
};

// The values of `a` may be floats, which are then quantised: by its scale and zero point or, with
// neither, over their own range. Its parameters may vary by row, and those of `b` by column. The
// fast kernels need a matrix `b`, and parameters that vary only along its columns.
Tensor quantized_matmul(const Quantized& a, const Quantized& b, const Rescaling& rescaling = {});

// The same for conv(). Only the weight's parameters may vary, by output channel.
Tensor quantized_conv(const Quantized& x, const Quantized& weight, const WindowOptions& options,
                      int64_t groups, const Rescaling& rescaling = {});

// Dispatches float products that do the same as a node of either kind.
void spell_quantized_product(const Node& node);

}  // namespace tenon::core
