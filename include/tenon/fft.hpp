// Discrete Fourier transforms. Complex numbers are a last dimension of 2, which `dim` does not
// count.
#pragma once

#include <tenon/c/fft.h>
#include <tenon/integer.hpp>
#include <tenon/tensor.hpp>

#include <optional>

namespace tenon {

inline Tensor fft(const Tensor& x, std::optional<Integer> n = {}, Integer dim = -1) {
  return detail::make(tenon_fft, x, n.value_or(TENON_FFT_NATURAL_LENGTH), dim);
}

inline Tensor ifft(const Tensor& x, std::optional<Integer> n = {}, Integer dim = -1) {
  return detail::make(tenon_ifft, x, n.value_or(TENON_FFT_NATURAL_LENGTH), dim);
}

// From real [..., n] to complex [..., n / 2 + 1, 2].
inline Tensor rfft(const Tensor& x, std::optional<Integer> n = {}, Integer dim = -1) {
  return detail::make(tenon_rfft, x, n.value_or(TENON_FFT_NATURAL_LENGTH), dim);
}

// The way back. A signal of odd length needs its `n`.
inline Tensor irfft(const Tensor& x, std::optional<Integer> n = {}, Integer dim = -1) {
  return detail::make(tenon_irfft, x, n.value_or(TENON_FFT_NATURAL_LENGTH), dim);
}

}  // namespace tenon
