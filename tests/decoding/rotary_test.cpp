// Rotary embedding and the appends after it, which a backend may fuse, against a plain reference
// that rounds each product and the sum.
#include <vector>

#include "tests/internal/internal.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

constexpr std::int64_t kCapacity = 12;

struct Token {
  std::int64_t heads, key_heads, width;
  std::int64_t length = 1;
};

Tensor rotate(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool negates_second) {
  const Tensor first = x.slice(3, 0, x.size(3) / 2);
  const Tensor second = x.slice(3, x.size(3) / 2);
  const Tensor turned = negates_second ? cat({-second, first}, 3) : cat({second, -first}, 3);
  return x * cosines + turned * sines;
}

Array rotated(const Array& x, const Array& cosines, const Array& sines, bool negates_second) {
  const std::int64_t half = x.shape.back() / 2;
  const auto rounded = [&](Number value) { return Array(x.dtype, {}, {value}).values[0]; };
  std::vector<Number> values;
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const bool is_first = i % (2 * half) < half;
    const Number partner = x.values[is_first ? i + half : i - half];
    const Number turned = is_first == negates_second ? -partner : partner;
    const std::int64_t angle = i % cosines.size();
    values.push_back(rounded(x.values[i] * cosines.values[angle]) +
                     rounded(turned * sines.values[angle]));
  }
  return {x.dtype, x.shape, values};
}

class Rotary : public DeviceTest {
 protected:
  // Multiples of 1/128, whose products and sums float32 holds exactly.
  Tensor coarse(const Shape& shape, DType dtype) {
    return (round(input(shape) * 128) / 128).to(dtype);
  }

  void check(const Token& token, DType dtype, bool negates_second = true) {
    SCOPED_TRACE(testing::Message() << dtype << ", " << token.heads << " heads of " << token.width);
    const std::int64_t all_heads = token.heads + 2 * token.key_heads;
    const Tensor packed = coarse({1, token.length, all_heads, token.width}, dtype).transpose(1, 2);
    const Tensor q = packed.narrow(1, 0, token.heads);
    const Tensor k = packed.narrow(1, token.heads, token.key_heads);
    const Tensor v = packed.slice(1, token.heads + token.key_heads);
    const Tensor cosines = coarse({token.length, token.width}, dtype);
    const Tensor sines = coarse(cosines.shape(), dtype);
    const Tensor keys = coarse({1, token.key_heads, kCapacity, token.width}, dtype);
    const Tensor values = coarse(keys.shape(), dtype);
    const Tensor start = zeros({}, {DType::int64, device()});
    Tensor queries;
    const Graph graph = capture(device(), [&] {
      queries = rotate(q, cosines, sines, negates_second);
      internal::append_at(keys, 2, start, rotate(k, cosines, sines, negates_second));
      internal::append_at(values, 2, start, v);
    });

    const auto reference = [&](const Tensor& x) {
      return to_tensor(rotated(to_array(x), to_array(cosines), to_array(sines), negates_second),
                       Device::cpu());
    };
    const Tensor wanted_keys = keys.cpu().clone();
    const Tensor wanted_values = values.cpu().clone();
    for (const std::int64_t position : {std::int64_t{3}, kCapacity - token.length}) {
      start.fill(position);
      graph.replay();
      wanted_keys.narrow(2, position, token.length).copy_from(reference(k));
      wanted_values.narrow(2, position, token.length).copy_from(v.cpu());
    }
    EXPECT_TRUE(is_close(queries, reference(q)));

    const auto overflow = [&] {
      start.fill(kCapacity - token.length + 1);
      graph.replay();
      device().synchronize();
    };
    EXPECT_TRUE(fails(overflow, ErrorCode::out_of_range, {"index 12"}));
    EXPECT_TRUE(is_close(keys, wanted_keys)) << graph.plan();
    EXPECT_TRUE(is_close(values, wanted_values)) << graph.plan();
  }
};
TENON_TEST_ON_DEVICES(Rotary);

TEST_P(Rotary, OfOneToken) {
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32}) {
    for (const Token token : {Token{9, 3, 64}, {32, 8, 128}, {1, 1, 6}, {5, 1, 2}}) {
      check(token, dtype);
    }
  }
}

TEST_P(Rotary, OfSeveralTokens) {
  check({4, 2, 32, 3}, DType::float16);
  check({1, 1, 32, 5}, DType::float16);
}

TEST_P(Rotary, InTheOtherDirection) {
  check({9, 3, 64}, DType::float16, /*negates_second=*/false);
}

}  // namespace
}  // namespace tenon::test
