// Seeded random numbers. One seed gives the same draws on every device, eager or replayed.
#pragma once

#include <tenon/c/random.h>
#include <tenon/factories.hpp>
#include <tenon/math.hpp>
#include <tenon/nn.hpp>
#include <tenon/tensor.hpp>

#include <cstdint>

namespace tenon {

// A sequence of draws of its own, for a thread or a chain that must not depend on the others.
class Generator {
 public:
  // Stands for the default generator of whichever device is drawn on.
  Generator() = default;
  explicit Generator(std::uint64_t seed, Device device = {})
      : handle_(detail::call<tenon_generator*>(tenon_generator_create, seed, device.handle())) {}

  void manual_seed(std::uint64_t seed) const { check(tenon_manual_seed(handle(), seed)); }

  tenon_generator* handle() const noexcept { return handle_.get(); }

 private:
  detail::Handle<tenon_generator, tenon_generator_retain, tenon_generator_release> handle_;
};

// Restarts the default generators of all devices.
inline void manual_seed(std::uint64_t seed) {
  Generator().manual_seed(seed);
}

// Uniform in [0, 1).
inline Tensor rand(const Shape& shape, TensorOptions options = {},
                   const Generator& generator = {}) {
  return detail::make(tenon_rand, shape, options.c_dtype(), options.c_device(), generator.handle());
}

// Standard normal.
inline Tensor randn(const Shape& shape, TensorOptions options = {},
                    const Generator& generator = {}) {
  return detail::make(tenon_randn, shape, options.c_dtype(), options.c_device(),
                      generator.handle());
}

// Whole numbers in [low, high), by default int64.
inline Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape,
                      TensorOptions options = {}, const Generator& generator = {}) {
  return detail::make(tenon_randint, low, high, shape, options.c_dtype(), options.c_device(),
                      generator.handle());
}

inline Tensor rand_like(const Tensor& x, const Generator& generator = {}) {
  return rand(x.shape(), TensorOptions::like(x), generator);
}
inline Tensor randn_like(const Tensor& x, const Generator& generator = {}) {
  return randn(x.shape(), TensorOptions::like(x), generator);
}

// The numbers 0 to count - 1 in a random order, by default int64.
inline Tensor randperm(Integer count, TensorOptions options = {}, const Generator& generator = {}) {
  const Tensor keys = detail::make(tenon_rand, Shape{count}, DType::float64, options.c_device(),
                                   generator.handle());
  return detail::make(tenon_to, argsort(keys), options.c_dtype(), nullptr);
}

// The next five make one draw for each element of their parameters, whose type they keep.

// 1 with probability `p`, and otherwise 0.
inline Tensor bernoulli(const Tensor& p, const Generator& generator = {}) {
  return detail::make(tenon_bernoulli, p, generator.handle());
}
// With a rate of 1: divide by any other.
inline Tensor gamma(const Tensor& concentration, const Generator& generator = {}) {
  return detail::make(tenon_gamma, concentration, generator.handle());
}
// The mean is a / (a + b).
inline Tensor beta(const Tensor& a, const Tensor& b, const Generator& generator = {}) {
  return detail::make(tenon_beta, a, b, generator.handle());
}
inline Tensor exponential(const Tensor& rate, const Generator& generator = {}) {
  return detail::make(tenon_exponential, rate, generator.handle());
}
inline Tensor poisson(const Tensor& rate, const Generator& generator = {}) {
  return detail::make(tenon_poisson, rate, generator.handle());
}

// int64[..., count]: classes drawn from each row of weights[..., classes].
inline Tensor multinomial(const Tensor& weights, Integer count, bool replacement = false,
                          const Generator& generator = {}) {
  return detail::make(tenon_multinomial, weights, count, replacement, generator.handle());
}
// int64[...]: one class for each row of logits[..., classes].
inline Tensor categorical(const Tensor& logits, const Generator& generator = {}) {
  const Tensor weights = softmax(logits.to(DType::float64));
  return multinomial(weights, 1, /*replacement=*/true, generator).squeeze(-1);
}

}  // namespace tenon
