// The vector conversions of the 16-bit floats and 8-bit integers agree with the scalar types.
#include <gtest/gtest.h>
#include <tenon/tenon.hpp>

#include <bit>
#include <cmath>
#include <limits>

namespace tenon::test {
namespace {

bool are_same(float a, float b) {
  return std::isnan(a) ? std::isnan(b)
                       : std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b);
}

// Every pattern of the high bits, with low bits at and around each type's ties.
template <class Short>
void expect_scalar_results() {
  std::vector<float> values = {1.5F};  // So that the last vector is not whole.
  for (std::uint32_t high = 0; high <= UINT16_MAX; ++high) {
    for (const std::uint32_t low : {0, 1, 0x1000, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff}) {
      values.push_back(std::bit_cast<float>(high << 16 | low));
    }
  }
  const std::vector<float> rounded = tensor(values).to(dtype_of<Short>).template to_vector<float>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_TRUE(are_same(rounded[i], static_cast<float>(Short(values[i])))) << values[i];
  }
}

// Casts go through int64, which saturates, and then wrap.
template <class Byte>
Byte byte_of(float x) {
  if (std::isnan(x) || x <= -0x1p63F) return 0;
  return static_cast<Byte>(x >= 0x1p63F ? INT64_MAX : static_cast<std::int64_t>(x));
}

// As a store, as a load, and in the middle of a fused program.
template <class Byte>
void expect_scalar_bytes() {
  std::vector<float> values = {std::numeric_limits<float>::quiet_NaN()};
  for (const float sign : {1.0F, -1.0F}) {
    for (const float size : {0x1p23F + 5, 0x1p31F - 128, 0x1p31F, 0x1p40F, 0x1p63F, HUGE_VALF}) {
      values.push_back(sign * size);
    }
    for (int quarters = 0; quarters < 1200; ++quarters) {
      values.push_back(sign * quarters / 4);
    }
  }
  const Tensor x = tensor(values);
  const Tensor bytes = x.to(dtype_of<Byte>);
  Tensor fused;
  capture(Device::cpu(), [&] {
    fused = round(x).to(dtype_of<Byte>).to(DType::float32) / 2;
  }).replay();
  const std::vector<Byte> stored = bytes.to_vector<Byte>();
  const std::vector<float> loaded = bytes.to(DType::float32).to_vector<float>();
  const std::vector<float> halved = fused.to_vector<float>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_EQ(stored[i], byte_of<Byte>(values[i])) << values[i];
    ASSERT_EQ(loaded[i], stored[i]) << values[i];
    ASSERT_EQ(2 * halved[i], byte_of<Byte>(std::nearbyint(values[i]))) << values[i];
  }
}

TEST(Conversion, OfBytes) {
  expect_scalar_bytes<std::int8_t>();
  expect_scalar_bytes<std::uint8_t>();
}

TEST(Conversion, OfHalves) {
  expect_scalar_results<half>();
}

TEST(Conversion, OfBfloats) {
  expect_scalar_results<bfloat16>();
}

}  // namespace
}  // namespace tenon::test
