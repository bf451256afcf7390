// Operators that ONNX called experimental and dropped in opset 10. Converters from Caffe, Core ML
// and Keras wrote them, and ONNX Runtime still runs them.
#include "core/model/operators/support.hpp"

namespace tenon::core::onnx {
namespace {

Results run_affine(const Call& call) {
  const double alpha = call.attributes().real("alpha", 1);
  const double beta = call.attributes().real("beta", 0);
  return map_floats(call[0], [&](Expression x) { return alpha * x + beta; });
}

// alpha * function(beta * x)
Implementation scaled_activation(tenon_opcode function) {
  return [function](const Call& call) -> Results {
    const double alpha = call.attributes().real("alpha", 1);
    const double beta = call.attributes().real("beta", 1);
    return map_floats(call[0], [&](Expression x) { return alpha * compute(function, beta * x); });
  };
}

Results run_scale(const Call& call) {
  return require_floats(call[0]) * call.attributes().real("scale", 1);
}

Results run_image_scaler(const Call& call) {
  const Tensor x = with_rank(call, 0, 4);
  const Tensor scaled = require_floats(x) * call.attributes().real("scale", 1);
  const std::vector<float> bias = call.attributes().reals("bias");
  if (bias.empty()) return scaled;
  require_length("bias", bias.size(), x.shape[1].fixed());
  const Tensor shifts = call.constant(std::vector<double>(bias.begin(), bias.end()), x.dtype);
  return scaled + along(shifts, 1, x.rank());
}

Results run_crop(const Call& call) {
  enum { kLeft, kTop, kRight, kBottom };
  const Tensor x = with_rank(call, 0, 4);
  const Dims border = call.attributes().dims("border");
  require_length("border", border.size(), 4);
  for (const int64_t width : border) {
    if (width < 0 || width > INT32_MAX) refuse("cannot crop a border of ", border);
  }
  // Despite its name, "scale" is the height and width to keep.
  Shape kept = call.attributes().dims("scale");
  if (kept.empty()) {
    kept = {x.shape[2] - border[kTop] - border[kBottom],
            x.shape[3] - border[kLeft] - border[kRight]};
  }
  require_length("scale", kept.size(), 2);
  return narrow(narrow(x, 2, border[kTop], kept[0]), 3, border[kLeft], kept[1]);
}

}  // namespace

Operators experimental_operators() {
  return {
      {"Affine", 1, run_affine},
      {"Crop", 1, run_crop},
      {"ImageScaler", 1, run_image_scaler},
      {"ParametricSoftplus", 1, scaled_activation(TENON_OP_SOFTPLUS)},
      {"Scale", 1, run_scale},
      {"ScaledTanh", 1, scaled_activation(TENON_OP_TANH)},
  };
}

}  // namespace tenon::core::onnx
