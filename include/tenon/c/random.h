/* Seeded random numbers. Part of <tenon/tenon.h>. */
#ifndef TENON_C_RANDOM_H
#define TENON_C_RANDOM_H

#include <tenon/c/device.h>
#include <tenon/c/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A sequence of draws on one device. One seed gives the same draws on every device, whether eager
 * or replayed. Each device has a default generator, whose seed starts as 0. */
typedef struct tenon_generator tenon_generator;

/* A null device is the CPU. */
TENON_API tenon_status tenon_generator_create(uint64_t seed, tenon_device* device,
                                              tenon_generator** generator);
TENON_API tenon_status tenon_generator_retain(const tenon_generator* generator,
                                              tenon_generator** copy);
TENON_API void tenon_generator_release(tenon_generator* generator);

/* Restarts a generator or, given null, the default generators of all devices. */
TENON_API tenon_status tenon_manual_seed(const tenon_generator* generator, uint64_t seed);

/* A null generator is the device's default one; a null device is the generator's, or the CPU. */

/* Uniform in [0, 1). */
TENON_API tenon_status tenon_rand(tenon_ints shape, tenon_dtype dtype, tenon_device* device,
                                  const tenon_generator* generator, tenon_tensor** result);
/* Standard normal. */
TENON_API tenon_status tenon_randn(tenon_ints shape, tenon_dtype dtype, tenon_device* device,
                                   const tenon_generator* generator, tenon_tensor** result);
/* Whole numbers in [low, high), by default int64. */
TENON_API tenon_status tenon_randint(int64_t low, int64_t high, tenon_ints shape, tenon_dtype dtype,
                                     tenon_device* device, const tenon_generator* generator,
                                     tenon_tensor** result);

/* The next five make one draw for each element of their floating parameters, whose type they keep.
 * A parameter outside its range gives TENON_ERROR_INVALID_ARGUMENT: at once on the CPU, and at the
 * next wait elsewhere. */

/* With a rate of 1. */
TENON_API tenon_status tenon_gamma(const tenon_tensor* concentration,
                                   const tenon_generator* generator, tenon_tensor** result);
/* `a` and `b` are broadcast together. The mean is a / (a + b). */
TENON_API tenon_status tenon_beta(const tenon_tensor* a, const tenon_tensor* b,
                                  const tenon_generator* generator, tenon_tensor** result);
TENON_API tenon_status tenon_exponential(const tenon_tensor* rate, const tenon_generator* generator,
                                         tenon_tensor** result);
TENON_API tenon_status tenon_poisson(const tenon_tensor* rate, const tenon_generator* generator,
                                     tenon_tensor** result);
/* 1 with probability `p`, and otherwise 0. */
TENON_API tenon_status tenon_bernoulli(const tenon_tensor* p, const tenon_generator* generator,
                                       tenon_tensor** result);

/* int64[..., count]: draws from the categorical distribution of each row of weights[..., classes],
 * which need not add up to 1. Bad weights are reported as bad parameters are. */
TENON_API tenon_status tenon_multinomial(const tenon_tensor* weights, int64_t count,
                                         int32_t replacement, const tenon_generator* generator,
                                         tenon_tensor** result);

#ifdef __cplusplus
}
#endif

#endif /* TENON_C_RANDOM_H */
