// Seeded random numbers.
#pragma once

#include <cstdint>

#include "core/tensor/tensor.hpp"

namespace tenon::core {

// The state lives on the device and each draw advances it there, so a replay draws new numbers.
class Generator {
 public:
  Generator(std::uint64_t seed, Device& device);

  Device& device() const { return state_.device(); }
  void reseed(std::uint64_t seed) const;

  Tensor uniform(const Shape& shape, DType dtype) const;
  Tensor normal(const Shape& shape, DType dtype) const;
  Tensor integers(int64_t low, int64_t high, const Shape& shape, DType dtype) const;

 private:
  Tensor draw(const char* op, std::int32_t distribution, const Shape& shape, DType dtype) const;

  Tensor state_;
};

Generator default_generator(Device& device);
void reseed_default_generators(std::uint64_t seed);

}  // namespace tenon::core
