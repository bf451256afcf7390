// Looking rows up in a quantised table, without dequantising the rest of it.
#pragma once

#include "core/ops/quantize.hpp"

namespace tenon::core::onnx {

// How narrow a table's integers are, and whether they already share the bytes of its last
// dimension.
struct Packing {
  int bits;
  bool is_packed;
};

// index_select(dequantize_blocks(table), dim, indices). If the table is packed, `dim` is not its
// last.
Tensor look_up_quantized(const BlockQuantized& table, Packing packing, int dim,
                         const Tensor& indices);

}  // namespace tenon::core::onnx
