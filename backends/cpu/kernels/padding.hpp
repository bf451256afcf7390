// Padding counts as zeros, and zero times an infinite or NaN weight is NaN. The convolutions that
// skip their padding put those NaNs back with this.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

#include "backends/cpu/kernels/image.hpp"

namespace tenon::cpu {

// Whether a tap of an output pixel lies in the padding. Both are counted in row-major order.
inline bool is_in_padding(const std::array<Slide, kSpace>& slides, std::int64_t pixel,
                          std::int64_t tap) {
  for (int d = kSpace - 1; d >= 0; --d) {
    const Slide& slide = slides[d];
    const std::int64_t input = slide.input_of(pixel % slide.outputs, tap % slide.taps);
    if (input < 0 || input >= slide.inputs) return true;
    pixel /= slide.outputs;
    tap /= slide.taps;
  }
  return false;
}

// Wherever the tap lies in the padding, makes NaN of the channels whose `terms` are not finite.
template <class T>
void spread_nans(const Image<T>& image, std::int64_t tap, std::span<const T> terms,
                 const Destination<T>& to) {
  for (std::int64_t channel = 0; channel < std::ssize(terms); ++channel) {
    if (std::isfinite(terms[channel])) continue;
    for (std::int64_t pixel = 0; pixel < image.output_pixels(); ++pixel) {
      if (is_in_padding(image.slides, pixel, tap))
        *to.at(pixel, channel).y = std::numeric_limits<T>::quiet_NaN();
    }
  }
}

}  // namespace tenon::cpu
