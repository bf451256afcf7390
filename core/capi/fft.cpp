#include <tenon/c/fft.h>

#include <string_view>

#include "core/capi/support.hpp"
#include "core/ops/fourier.hpp"
#include "core/tensor/views.hpp"

using namespace tenon::core;

namespace {

Tensor transform_from_c(std::string_view op, const Tensor& x, int64_t n, int64_t dim,
                        FourierOptions options) {
  if (n != TENON_FFT_NATURAL_LENGTH) options.length = n;
  return fourier(op, x, dim, options);
}

}  // namespace

tenon_status tenon_fft(const tenon_tensor* x, int64_t n, int64_t dim, tenon_tensor** result) {
  return produce_handle(result, [&] { return transform_from_c("fft", from_c(x), n, dim, {}); });
}

tenon_status tenon_ifft(const tenon_tensor* x, int64_t n, int64_t dim, tenon_tensor** result) {
  return produce_handle(
      result, [&] { return transform_from_c("ifft", from_c(x), n, dim, {.is_inverse = true}); });
}

tenon_status tenon_rfft(const tenon_tensor* x, int64_t n, int64_t dim, tenon_tensor** result) {
  return produce_handle(result, [&] {
    if (from_c(x).rank() == 0) reject("rfft", "needs at least one dimension, unlike ", from_c(x));
    return transform_from_c("rfft", unsqueeze(from_c(x), -1), n, dim, {.spectrum = Spectrum::half});
  });
}

tenon_status tenon_irfft(const tenon_tensor* x, int64_t n, int64_t dim, tenon_tensor** result) {
  return produce_handle(result, [&] {
    const FourierOptions options{.is_inverse = true, .spectrum = Spectrum::half};
    return squeeze(transform_from_c("irfft", from_c(x), n, dim, options), {-1});
  });
}
