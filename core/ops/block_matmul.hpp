// Products of floats with weights that are quantised in blocks along the depth.
#pragma once

#include "core/node/node.hpp"

namespace tenon::core {

// The right factor of TENON_NODE_BLOCK_MATMUL, whose contract says what these mean.
struct BlockWeights {
  Tensor codes;   // uint8 [columns, blocks, bytes]
  Tensor scales;  // [columns, blocks]
  Tensor zeros;   // [columns, blocks], of a floating type. It may be undefined.
  Tensor levels;  // float32 [16]. It may be undefined.
  int bits;
  int block_size;
};

inline constexpr int kBlockSizeUnit = 16;

// x[..., depth] times the weights, which have as many blocks as the depth needs. The bias may be
// undefined. With `allows_int8`, a backend may round x to 8 bits, a block at a time.
Tensor block_matmul(const Tensor& x, const BlockWeights& weights, const Tensor& bias,
                    bool allows_int8);

// Dispatches a plain matmul that does the same as the node.
void spell_block_matmul(const Node& node);

}  // namespace tenon::core
