// Rotary position embeddings from tables of cosines and sines.
#include <algorithm>

#include "core/model/operators/microsoft/family.hpp"

namespace tenon::core::onnx::microsoft {
namespace {

// As [batch or 1, length]. A single number is the position of every row's first token.
Tensor token_positions(const Call& call, const Tensor& heads) {
  const Tensor given = require_integers("position_ids", call[1]);
  const Shape tokens{heads.shape[0], heads.shape[2]};
  if (given.rank() == 2) return broadcast_to("position_ids", given, tokens);
  if (given.numel() != 1) {
    refuse("'position_ids' is ", given, ", but must be one number or have the shape ", tokens);
  }
  return unsqueeze(iota(tokens[1], call.device()), 0) + to(reshape(given, {}), TENON_INT64);
}

Results run_rotary_embedding(const Call& call) {
  constexpr std::size_t kCos = 2;
  const Attributes& attributes = call.attributes();
  const Size width = 2 * with_rank(call, kCos, 2).shape[1];
  const int64_t asked_width = attributes.integer("rotary_embedding_dim", 0);
  const auto split_input = [&] {
    const bool is_counted = asked_width != 0 || attributes.integer("num_heads", 0) != 0;
    const Size count = is_counted ? positive(call, "num_heads")
                                  : call.shape_only(0).shape[2] / std::max<Size>(width, 1);
    return split_heads(call[0], count);
  };
  const bool is_flat = call.shape_only(0).rank() == 3;
  const Tensor x = require_floats(is_flat ? split_input() : with_rank(call, 0, 4));
  const Size wanted_width = asked_width != 0 ? Size(asked_width) : x.shape[3];
  if (width != wanted_width) {
    refuse("'cos_cache' turns ", width, " elements of each head, not ", wanted_width);
  }
  const Tensor y = rotate_pairs(
      x, look_up_rotation(call, kCos, token_positions(call, x), x, attributes.flag("interleaved")));
  return is_flat ? join_heads(y) : y;
}

}  // namespace

Rotation look_up_rotation(const Call& call, std::size_t cos_input, const Tensor& positions,
                          const Tensor& heads, bool is_interleaved) {
  const Tensor cos = with_rank(call, cos_input, 2);
  const Tensor sin = with_shape(call, cos_input + 1, "sin_cache", cos.shape);
  const Size width = 2 * cos.shape[1];
  if (width == 0 || width > heads.shape[3]) {
    refuse("'cos_cache' turns ", width, " elements, but a head has ", heads.shape[3]);
  }
  const auto rows_of = [&](const Tensor& table) {
    return to(unsqueeze(index_select(table, 0, positions), 1), heads.dtype);
  };
  return {rows_of(cos), rows_of(sin), width, is_interleaved};
}

// In ONNX Runtime too, `scale` has no effect.
Operators rotary_embedding_rows() {
  return {row("com.microsoft.RotaryEmbedding", run_rotary_embedding,
              {.input_count = 4,
               .attributes = {"interleaved", "is_packed_batching", "num_heads",
                              "rotary_embedding_dim", "scale"},
               .limits = {integer_in("is_packed_batching", {0})}})};
}

}  // namespace tenon::core::onnx::microsoft
