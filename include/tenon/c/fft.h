/* Discrete Fourier transforms, of any length. Part of <tenon/tenon.h>.
 *
 * A complex tensor has a last dimension of 2, for the real and the imaginary part; one of 1 stands
 * for imaginary parts of zero. `dim` does not count that dimension, so -1 is the one before it.
 * `n` is the length of the signal: the input is cut, or padded with zeros, to suit it. Only the
 * inverse transforms divide by it. Integers give float32. */
#ifndef TENON_C_FFT_H
#define TENON_C_FFT_H

#include <tenon/c/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As `n`: the input's size along `dim` or, for the m bins that tenon_irfft takes, 2 * (m - 1). */
enum { TENON_FFT_NATURAL_LENGTH = -1 };

/* From complex to complex. */
TENON_API tenon_status tenon_fft(const tenon_tensor* x, int64_t n, int64_t dim,
                                 tenon_tensor** result);
TENON_API tenon_status tenon_ifft(const tenon_tensor* x, int64_t n, int64_t dim,
                                  tenon_tensor** result);

/* From a real tensor, which has no dimension for parts, to the first n / 2 + 1 bins. */
TENON_API tenon_status tenon_rfft(const tenon_tensor* x, int64_t n, int64_t dim,
                                  tenon_tensor** result);
/* The way back. It ignores the imaginary parts that a real signal's spectrum cannot have. */
TENON_API tenon_status tenon_irfft(const tenon_tensor* x, int64_t n, int64_t dim,
                                   tenon_tensor** result);

#ifdef __cplusplus
}
#endif

#endif /* TENON_C_FFT_H */
