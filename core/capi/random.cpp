#include "core/ops/random.hpp"

#include <tenon/c/random.h>

#include "core/capi/support.hpp"
#include "core/ops/numerical/distributions.hpp"

using namespace tenon::core;

struct tenon_generator : Handle<Generator> {};

namespace {

Generator choose_generator(std::string_view op, const tenon_device* device,
                           const tenon_generator* generator) {
  if (!generator) return default_generator(device_or_host(device));
  if (device && &from_c(device) != &generator->value.device()) {
    reject(op, "the generator is on ", generator->value.device(), ", not on ", from_c(device));
  }
  return generator->value;
}

Generator generator_beside(std::string_view op, const tenon_tensor* parameter,
                           const tenon_generator* generator) {
  return choose_generator(op, to_c(from_c(parameter).device()), generator);
}

}  // namespace

tenon_status tenon_generator_create(uint64_t seed, tenon_device* device,
                                    tenon_generator** generator) {
  return produce_handle(generator, [&] { return Generator(seed, device_or_host(device)); });
}

tenon_status tenon_generator_retain(const tenon_generator* generator, tenon_generator** copy) {
  return retain(generator, copy);
}

void tenon_generator_release(tenon_generator* generator) {
  release(generator);
}

tenon_status tenon_manual_seed(const tenon_generator* generator, uint64_t seed) {
  return guarded(
      [&] { generator ? generator->value.reseed(seed) : reseed_default_generators(seed); });
}

tenon_status tenon_rand(tenon_ints shape, tenon_dtype dtype, tenon_device* device,
                        const tenon_generator* generator, tenon_tensor** result) {
  return produce_handle(result, [&] {
    return choose_generator("rand", device, generator)
        .uniform(from_c(shape), dtype_or(dtype, TENON_FLOAT32));
  });
}

tenon_status tenon_randn(tenon_ints shape, tenon_dtype dtype, tenon_device* device,
                         const tenon_generator* generator, tenon_tensor** result) {
  return produce_handle(result, [&] {
    return choose_generator("randn", device, generator)
        .normal(from_c(shape), dtype_or(dtype, TENON_FLOAT32));
  });
}

tenon_status tenon_randint(int64_t low, int64_t high, tenon_ints shape, tenon_dtype dtype,
                           tenon_device* device, const tenon_generator* generator,
                           tenon_tensor** result) {
  return produce_handle(result, [&] {
    return choose_generator("randint", device, generator)
        .integers(low, high, from_c(shape), dtype_or(dtype, TENON_INT64));
  });
}

tenon_status tenon_gamma(const tenon_tensor* concentration, const tenon_generator* generator,
                         tenon_tensor** result) {
  return produce_handle(result, [&] {
    return draw_gamma(generator_beside("gamma", concentration, generator), from_c(concentration));
  });
}

tenon_status tenon_beta(const tenon_tensor* a, const tenon_tensor* b,
                        const tenon_generator* generator, tenon_tensor** result) {
  return produce_handle(result, [&] {
    return draw_beta(generator_beside("beta", a, generator), from_c(a), from_c(b));
  });
}

tenon_status tenon_exponential(const tenon_tensor* rate, const tenon_generator* generator,
                               tenon_tensor** result) {
  return produce_handle(result, [&] {
    return draw_exponential(generator_beside("exponential", rate, generator), from_c(rate));
  });
}

tenon_status tenon_poisson(const tenon_tensor* rate, const tenon_generator* generator,
                           tenon_tensor** result) {
  return produce_handle(result, [&] {
    return draw_poisson(generator_beside("poisson", rate, generator), from_c(rate));
  });
}

tenon_status tenon_bernoulli(const tenon_tensor* p, const tenon_generator* generator,
                             tenon_tensor** result) {
  return produce_handle(result, [&] {
    return draw_bernoulli(generator_beside("bernoulli", p, generator), from_c(p));
  });
}

tenon_status tenon_multinomial(const tenon_tensor* weights, int64_t count, int32_t replacement,
                               const tenon_generator* generator, tenon_tensor** result) {
  return produce_handle(result, [&] {
    return draw_multinomial(generator_beside("multinomial", weights, generator), from_c(weights),
                            count, replacement != 0);
  });
}
