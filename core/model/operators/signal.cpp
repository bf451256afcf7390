// Fourier transforms, and the windows and filters that go with them.
#include <cmath>
#include <numbers>

#include "core/model/operators/support.hpp"
#include "core/ops/fourier.hpp"

namespace tenon::core::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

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

Spectrum spectrum_of(const Call& call, bool is_one_sided_by_default) {
  const bool is_one_sided = call.attributes().flag("onesided", is_one_sided_by_default);
  return is_one_sided ? Spectrum::half : Spectrum::whole;
}

Results run_dft(const Call& call) {
  const Tensor x = require_floats(with_least_rank(call, 0, 2));
  const int64_t default_axis = call.opset() < 20 ? call.attributes().integer("axis", 1) : -2;
  const int axis = wrap_dim("axis", call.has(2) ? call.integer(2) : default_axis, x.rank());
  if (axis == x.rank() - 1) refuse("the last dimension holds the parts of complex numbers");
  FourierOptions options{call.attributes().flag("inverse"), spectrum_of(call, false)};
  if (call.has(1)) options.length = call.size(1);
  return fourier("fft", x, axis, options);
}

Results run_stft(const Call& call) {
  enum { kSignal, kStep, kWindow, kLength };
  const Tensor signal = call.shape_only(kSignal).rank() == 2 ? unsqueeze(call[kSignal], 2)
                                                             : with_rank(call, kSignal, 3);
  const int64_t step = call.integer(kStep);
  const Size length = call.has(kLength) ? call.size(kLength) : call.shape_only(kWindow).numel();
  if (step < 1 || length < 1 || length > signal.shape[1]) {
    refuse("cannot cut ", signal, " into frames of ", length, " that are ", step, " apart");
  }
  // The frames are a view in which they overlap, so they are converted first.
  const Tensor samples = at_least_float32(require_floats(signal));
  Tensor frames = slice(samples, 1, 0, samples.shape[1] - length + 1, step);
  frames.shape.insert(2, length);
  frames.strides.insert(2, samples.strides[1]);
  FourierOptions options{.spectrum = spectrum_of(call, true)};
  if (call.has(kWindow)) options.window = flatten(call[kWindow]);
  return to(fourier("fft", frames, 2, options), signal.dtype);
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
