#include "core/model/operators/microsoft/family.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

namespace tenon::core::onnx {
namespace microsoft {

Operator with_schema(Operator op, Schema schema) {
  op.since = 0;
  op.limits.push_back(only_attributes(std::move(schema.attributes)));
  op.limits.push_back(no_inputs_from(schema.input_count, std::move(schema.later_inputs)));
  op.limits.insert(op.limits.end(), schema.limits.begin(), schema.limits.end());
  return op;
}

Operator row(std::string_view name, Implementation run, Schema schema) {
  return with_schema({.name = name, .run = std::move(run)}, std::move(schema));
}

Tensor with_shape(const Call& call, std::size_t input, std::string_view name, const Shape& shape) {
  Tensor x = call[input];
  if (x.shape != shape) refuse("'", name, "' is ", x, ", but must have the shape ", shape);
  return x;
}

const Tensor& require_integers(std::string_view name, const Tensor& x) {
  if (!is_integer(x.dtype)) refuse("'", name, "' must hold integers, but is ", x);
  return x;
}

Tensor plus_bias(const Call& call, const Tensor& x, std::size_t input) {
  if (!call.has(input)) return x;
  if (x.rank() == 0) refuse("a bias needs a dimension to lie along, which ", x, " lacks");
  return x + with_shape(call, input, "bias", {x.size(-1)});
}

double score_scale(const Call& call, const Tensor& query) {
  const double scale = call.attributes().real("scale", 0);
  return scale != 0 ? scale : 1 / std::sqrt(query.size(-1).fixed());
}

}  // namespace microsoft

Operators microsoft_operators() {
  using namespace microsoft;
  Operators all;
  for (const auto rows :
       {activation_rows, attention_rows, group_query_attention_rows, normalization_rows,
        product_rows, quantized_lstm_rows, rotary_embedding_rows}) {
    std::ranges::move(rows(), std::back_inserter(all));
  }
  return all;
}

}  // namespace tenon::core::onnx
