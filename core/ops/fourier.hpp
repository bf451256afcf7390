// Discrete Fourier transforms. The last dimension of a tensor holds the real part of each number
// and, if its size is 2 and not 1, the imaginary part.
#pragma once

#include <optional>
#include <string_view>

#include "core/node/node.hpp"

namespace tenon::core {

// How much of the spectrum a transform makes or is given.
enum class Spectrum {
  whole,
  // Bins 0 to length / 2, of which a real signal's others are mirror images. The inverse is real.
  half,
};

struct FourierOptions {
  bool is_inverse = false;
  Spectrum spectrum = Spectrum::whole;
  // Of the signal. The input is cut, or padded with zeros, to suit it.
  std::optional<Size> length;
  Tensor window;  // If defined, a factor for each sample of a forward transform.
};

// Along `dim`, which counts among the dimensions before the last. Integers become float32.
Tensor fourier(std::string_view op, const Tensor& x, int64_t dim, const FourierOptions& options);

// Bluestein's algorithm turns any length into a power of two, and that becomes elementwise passes.
void spell_fft(const Node& node, const tenon_fft_params& params);

}  // namespace tenon::core
