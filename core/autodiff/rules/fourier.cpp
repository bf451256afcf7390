// A Fourier transform is linear, and its transpose is the opposite transform with another scale.
#include "core/ops/fourier.hpp"

#include <algorithm>

#include "core/autodiff/rules.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/reduce.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::autodiff {
namespace {

// The gradient for the samples, after they were multiplied by the window.
Tensor transposed_transform(const Backward& step) {
  const Tensor& x = step.input();
  const Tensor& cotangent = step.cotangent();
  const int64_t length = std::max(x.size(-2), cotangent.size(-2)).fixed();
  const bool was_inverse = step.params<tenon_fft_params>().inverse != 0;
  const bool gave_real = cotangent.size(-1) == 1;
  const FourierOptions opposite{.is_inverse = !was_inverse,
                                .spectrum = gave_real ? Spectrum::half : Spectrum::whole,
                                .length = length};
  const Tensor sums = narrow(fourier(step.node.label, cotangent, -1, opposite), -1, 0, x.size(-1));
  Tensor gradient = was_inverse ? sums / length : sums * length;
  if (!gave_real) return gradient;

  // Most bins of a half spectrum also stood for their mirror images.
  const Tensor bins = unsqueeze(iota(x.size(-2), x.device()), 1);
  return map(step.node.label, {gradient, bins}, x.dtype, [&](Expressions in) {
    const Expression is_own_mirror =
        equal(in[1], 0) | equal(in[1] * 2, static_cast<double>(length));
    return choose(is_own_mirror, in[0], 2 * in[0]);
  });
}

}  // namespace

void pull_back_fft(Backward& step) {
  const Tensor gradient = transposed_transform(step);
  const Tensor& window = step.input(1);
  step.gradients[0] = window.defined() ? gradient * unsqueeze(window, 1) : gradient;
  if (!step.wanted[1]) return;
  Dims others = Dims::iota(gradient.rank());
  others.erase(gradient.rank() - 2);
  step.gradients[1] = reduce(TENON_REDUCE_SUM, gradient * step.input(), others, /*keepdim=*/false);
}

}  // namespace tenon::core::autodiff
