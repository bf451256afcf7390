// What the attention operators of every domain do with heads.
#pragma once

#include "core/tensor/tensor.hpp"

namespace tenon::core::onnx {

// From [batch, length, heads * size] to [batch, heads, length, size], and back.
Tensor split_heads(const Tensor& x, Size heads);
Tensor join_heads(const Tensor& x);

// A rotary position embedding.
struct Rotation {
  Tensor cos;  // These broadcast to [batch, heads, length, width / 2].
  Tensor sin;
  Size width;           // How many of a head's first elements turn.
  bool is_interleaved;  // The two coordinates of a pair are neighbours, not half the width apart.
};

// Turns the pairs of x[batch, heads, length, size].
Tensor rotate_pairs(const Tensor& x, const Rotation& rotation);

}  // namespace tenon::core::onnx
