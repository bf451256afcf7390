// What the fused operators of ONNX Runtime's own domain, com.microsoft, have in common.
#pragma once

#include "core/model/operators/heads.hpp"
#include "core/model/operators/support.hpp"

namespace tenon::core::onnx::microsoft {

// The domain has a single opset, within which its operators gain inputs and attributes. So each row
// lists those that it honours, and a node with any other is refused.
struct Schema {
  std::size_t input_count;
  std::vector<std::string_view> attributes;
  std::vector<std::string_view> later_inputs;  // The names to refuse them by.
  std::vector<Limit> limits;
};

// These operators do not depend on the default domain's opset, which a model need not import.
Operator with_schema(Operator op, Schema schema);
Operator row(std::string_view name, Implementation run, Schema schema);

// An input that must have this shape. `name` is the schema's.
Tensor with_shape(const Call& call, std::size_t input, std::string_view name, const Shape& shape);
const Tensor& require_integers(std::string_view name, const Tensor& x);

// x plus the vector in an input, along its last dimension. The input is optional.
Tensor plus_bias(const Call& call, const Tensor& x, std::size_t input);

// The node's `scale`, where 0 stands for the usual one.
double score_scale(const Call& call, const Tensor& query);

// The rotation at positions[batch, length], from the cosines in an input and the sines in the next.
Rotation look_up_rotation(const Call& call, std::size_t cos_input, const Tensor& positions,
                          const Tensor& heads, bool is_interleaved);

Operators activation_rows();
Operators attention_rows();
Operators group_query_attention_rows();
Operators normalization_rows();
Operators product_rows();
Operators quantized_lstm_rows();
Operators rotary_embedding_rows();

}  // namespace tenon::core::onnx::microsoft
