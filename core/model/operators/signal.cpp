// Fourier transforms, as matrix products, and the windows and filters that go with them.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/model/operators/support.hpp"
#include "core/ops/matmul.hpp"

namespace tenon::core::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
// A transform's matrix grows with the square of this.
constexpr int64_t kMaxTransformLength = 4096;

DType output_type(const Call& call) {
  return type_of(call, "output_datatype", TENON_FLOAT32);
}

Operator cosine_window(std::string_view name, double a0, double a1, double a2) {
  const auto run = [=](const Call& call) -> Results {
    const int64_t size = call.integer(0);
    const double period = call.attributes().flag("periodic", true) ? size : size - 1;
    const Tensor positions = to(iota(size, call.device()), TENON_FLOAT64);
    const Tensor window = map_floats(positions * (kTurn / period), [&](Expression angle) {
      return a0 - a1 * compute(TENON_OP_COS, angle) + a2 * compute(TENON_OP_COS, 2 * angle);
    });
    return to(window, output_type(call));
  };
  return {.name = name, .since = 17, .run = run, .steering = {0}};
}

// Exactly 0 at each half turn, since models take the phase of a spectrum from such signs.
Tensor sine_of_turns(const Tensor& numerators, int64_t denominator) {
  const Tensor phases = apply(TENON_FN_FMOD, {numerators, denominator});
  const Tensor sines = apply(TENON_FN_SIN, {to(phases, TENON_FLOAT64) * (kTurn / denominator)});
  return where(apply(TENON_FN_EQ, {2 * phases, denominator}), 0, sines);
}

struct Transform {
  int64_t length;
  int64_t output_count;
  bool is_inverse = false;
};

// Of x[..., samples, 1 or 2], whose last dimension holds the real part and any imaginary one. Gives
// [..., output count, 2]. Samples past the length are dropped, and missing ones are zeros.
Tensor fourier(const Tensor& signal, const Transform& transform) {
  const int64_t length = transform.length;
  if (length < 1 || length > kMaxTransformLength) {
    fail(TENON_ERROR_UNSUPPORTED, "a length of ", length, " is outside the limits of 1 to ",
         kMaxTransformLength);
  }
  const int64_t parts = signal.size(-1).fixed();
  if (parts != 1 && parts != 2) refuse("the last dimension of ", signal.shape, " must be 1 or 2");
  // These long sums mostly cancel, so they would lose more in float32 than a fast transform does.
  const Tensor x = to(slice(require_floats(signal), -2, 0, length), TENON_FLOAT64);

  const Tensor steps =
      unsqueeze(iota(x.size(-2), x.device()), 1) * iota(transform.output_count, x.device());
  const double scale = transform.is_inverse ? 1.0 / length : 1;
  const Tensor cos = sine_of_turns(4 * steps + length, 4 * length) * scale;
  const Tensor sin = sine_of_turns(steps, length) * (transform.is_inverse ? scale : -scale);
  // What each part of a sample adds to each part of an output: [samples, parts, outputs, 2].
  const std::array effects{stack(std::array{cos, sin}, 2), stack(std::array{0 - sin, cos}, 2)};
  const Tensor matrix = as_matrix(stack(std::span(effects).first(parts), 1), 2);
  const Tensor y = matmul(flatten(x, -2), matrix);
  return to(split_last(y, transform.output_count), signal.dtype);
}

// The real signal whose spectrum starts with x, and goes on as its mirror image.
Tensor inverse_of_half(const Tensor& spectrum, int64_t length) {
  const Tensor half = slice(spectrum, -2, 0, length / 2 + 1);
  const Tensor bins = positions_along(half, -2);
  const Tensor is_own_mirror = apply(TENON_FN_EQ, {apply(TENON_FN_FMOD, {2 * bins, length}), 0});
  const Tensor y = fourier(where(is_own_mirror, half, 2 * half), {length, length, true});
  return narrow(y, -1, 0, 1);
}

Results run_dft(const Call& call) {
  const Tensor given = with_least_rank(call, 0, 2);
  const int64_t default_axis = call.opset() < 20 ? call.attributes().integer("axis", 1) : -2;
  const int axis = wrap_dim("axis", call.has(2) ? call.integer(2) : default_axis, given.rank());
  if (axis == given.rank() - 1) refuse("the last dimension holds the parts of complex numbers");
  const Tensor x = move_dim(given, axis, -2);
  const bool is_inverse = call.attributes().flag("inverse");
  const bool is_one_sided = call.attributes().flag("onesided");
  const Size natural_length = is_inverse && is_one_sided ? 2 * (x.size(-2) - 1) : x.size(-2);
  const int64_t length = call.has(1) ? call.integer(1) : natural_length.fixed();
  const Tensor y = is_inverse && is_one_sided
                       ? inverse_of_half(x, length)
                       : fourier(x, {length, is_one_sided ? length / 2 + 1 : length, is_inverse});
  return move_dim(y, -2, axis);
}

Results run_stft(const Call& call) {
  enum { kSignal, kStep, kWindow, kLength };
  Tensor frames = call.shape_only(kSignal).rank() == 2 ? unsqueeze(call[kSignal], 2)
                                                       : with_rank(call, kSignal, 3);
  const int64_t step = call.integer(kStep);
  const int64_t length =
      call.has(kLength) ? call.integer(kLength) : call.shape_only(kWindow).numel().fixed();
  if (step < 1 || length < 1 || length > frames.shape[1]) {
    refuse("cannot cut ", frames, " into frames of ", length, " that are ", step, " apart");
  }
  const Size stride = frames.strides[1];
  frames = slice(frames, 1, 0, frames.shape[1] - length + 1, step);
  frames.shape.insert(2, length);
  frames.strides.insert(2, stride);
  if (call.has(kWindow)) frames = frames * along(call[kWindow], 2, 4);
  return fourier(frames,
                 {length, call.attributes().flag("onesided", true) ? length / 2 + 1 : length});
}

// Triangles whose corners are evenly spaced on the mel scale, rounded down to bins.
Results run_mel_weight_matrix(const Call& call) {
  enum { kBands, kLength, kSampleRate, kLowest, kHighest };
  constexpr double kKnee = 700;
  const int64_t bands = call.integer(kBands);
  const int64_t length = call.integer(kLength);
  check_shape("mel", {length, bands});
  const double low = std::log1p(call.number(kLowest).real() / kKnee);
  const double high = std::log1p(call.number(kHighest).real() / kKnee);
  const double bins_per_hertz = (length + 1) / call.number(kSampleRate).real();
  const auto counting = [&](int64_t count) {
    return to(iota(count, call.device()), TENON_FLOAT64);
  };

  const Tensor corners = map_floats(counting(bands + 2), [&](Expression i) {
    const Expression hertz =
        kKnee * compute(TENON_OP_EXPM1, low + i * ((high - low) / (bands + 2)));
    return compute(TENON_OP_FLOOR, hertz * bins_per_hertz);
  });
  const auto corner = [&](int64_t first) { return narrow(corners, 0, first, bands); };
  return map("mel", {unsqueeze(counting(length / 2 + 1), 1), corner(0), corner(1), corner(2)},
             output_type(call), [](Expressions in) {
               const Expression bin = in[0];
               const Expression rising = (bin - in[1]) / max(in[2] - in[1], 1);
               const Expression falling = (in[3] - bin) / max(in[3] - in[2], 1);
               return choose(equal(bin, in[2]), bin.constant(1), max(min(rising, falling), 0));
             });
}

}  // namespace

Operators signal_operators() {
  return {
      cosine_window("BlackmanWindow", 0.42, 0.5, 0.08),
      {.name = "DFT", .since = 17, .run = run_dft, .steering = {1, 2}},
      cosine_window("HammingWindow", 25.0 / 46, 21.0 / 46, 0),
      cosine_window("HannWindow", 0.5, 0.5, 0),
      {.name = "MelWeightMatrix",
       .since = 17,
       .run = run_mel_weight_matrix,
       .steering = {0, 1, 2, 3, 4}},
      {.name = "STFT", .since = 17, .run = run_stft, .steering = {1, 3}},
  };
}

}  // namespace tenon::core::onnx
