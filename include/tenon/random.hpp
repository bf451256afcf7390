// Seeded random numbers. One seed gives the same draws on every device, eager or replayed.
#pragma once

#include <tenon/c/random.h>
#include <tenon/factories.hpp>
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

}  // namespace tenon
