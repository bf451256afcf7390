// The variants of GELU, and the sums that are fused with them.
#include "core/model/operators/microsoft/family.hpp"

namespace tenon::core::onnx::microsoft {
namespace {

Implementation after_bias(tenon_function function) {
  return [function](const Call& call) -> Results {
    return apply(function, {plus_bias(call, require_floats(call[0]), 1)});
  };
}

Results run_quick_gelu(const Call& call) {
  const double alpha = call.attributes().real("alpha", 1.702);
  const Tensor x = require_floats(call[0]);
  if (alpha == 1) return apply(TENON_FN_SILU, {x});
  return map_floats(x, [&](Expression v) { return v * compute(TENON_OP_SIGMOID, alpha * v); });
}

Results run_bias_split_gelu(const Call& call) {
  const Tensor halves = split_last(plus_bias(call, require_floats(call[0]), 1), 2);
  return select(halves, -2, 0) * apply(TENON_FN_GELU, {select(halves, -2, 1)});
}

Results run_bias_add(const Call& call) {
  const Tensor x = call[0];
  return plus_bias(call, x, 1) + with_shape(call, 2, "skip", x.shape);
}

}  // namespace

Operators activation_rows() {
  return {
      row("com.microsoft.BiasAdd", run_bias_add, {3}),
      row("com.microsoft.BiasGelu", after_bias(TENON_FN_GELU), {2}),
      row("com.microsoft.BiasSplitGelu", run_bias_split_gelu, {2}),
      row("com.microsoft.FastGelu", after_bias(TENON_FN_GELU_TANH), {2}),
      row("com.microsoft.Gelu", after_bias(TENON_FN_GELU), {1}),
      row("com.microsoft.QuickGelu", run_quick_gelu, {1, {"alpha"}}),
  };
}

}  // namespace tenon::core::onnx::microsoft
