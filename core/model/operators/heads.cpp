#include "core/model/operators/heads.hpp"

#include "core/model/operators/support.hpp"

namespace tenon::core::onnx {

Tensor split_heads(const Tensor& x, Size heads) {
  return transpose(split_last(x, heads), 1, 2);
}

Tensor join_heads(const Tensor& x) {
  return flatten(transpose(x, 1, 2), 2);
}

Tensor rotate_pairs(const Tensor& x, const Rotation& rotation) {
  const Size width = rotation.width;
  const int pair_dim = rotation.is_interleaved ? 4 : 3;
  const Tensor pairs =
      split_last(narrow(x, 3, 0, width), rotation.is_interleaved ? width / 2 : Size(2));
  const auto combine = [&](const Formula& formula) {
    return map("rotate",
               {select(pairs, pair_dim, 0), select(pairs, pair_dim, 1), rotation.cos, rotation.sin},
               x.dtype, formula);
  };
  const std::array turned{combine([](Expressions in) { return in[0] * in[2] - in[1] * in[3]; }),
                          combine([](Expressions in) { return in[0] * in[3] + in[1] * in[2]; })};
  const Tensor y = flatten(stack(turned, pair_dim), 3);
  return width < x.shape[3] ? cat(std::array{y, slice(x, 3, width, x.shape[3])}, 3) : y;
}

}  // namespace tenon::core::onnx
