// Elementwise programs reach 8-bit integers through int64, which vectors convert badly. Quantised
// models are full of such casts, so the interpreter runs a form that goes straight to float32.
#pragma once

#include <span>

#include <tenon/plugin.h>

namespace tenon::cpu {

// The node's program, or a shorter one in `buffer` that gives the same bits. In that one a load,
// store or narrowing of int8 or uint8 may have the type float32, and then includes the casts.
tenon_elementwise_params fuse_byte_casts(
    const tenon_node& node, std::span<tenon_instruction, TENON_MAX_INSTRUCTIONS> buffer);

inline bool is_byte_integer(tenon_dtype dtype) {
  return dtype == TENON_INT8 || dtype == TENON_UINT8;
}

}  // namespace tenon::cpu
