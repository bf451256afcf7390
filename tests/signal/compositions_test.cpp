// Operators that choose among ways to the same answer, so that their cost stays in proportion.
#include <cstdint>
#include <vector>

#include "tests/model/model_test.hpp"

namespace tenon::test {
namespace {

class Compositions : public ModelTest {};
TENON_TEST_ON_DEVICES(Compositions);

TEST_P(Compositions, EinsumGivesOneAnswerInAnyOrder) {
  const Tensor a = input({9, 2}, DType::float64);
  const Tensor b = input({2, 8}, DType::float64);
  const Tensor c = input({8, 3}, DType::float64);
  const Tensor chain = matmul(matmul(a, b), c);
  EXPECT_TRUE(is_close(einsum("ij,jk,kl->il", {a, b, c}), chain, 1e-14));
  EXPECT_TRUE(is_close(einsum("ij,kl,jk->li", {a, c, b}), chain.t(), 1e-14));
  EXPECT_TRUE(is_close(einsum("kl,ij,il,jk->i", {c, a, chain, b}), square(chain).sum(1), 1e-14));
}

TEST_P(Compositions, FewRowsArePaddedAsManyAre) {
  const Tensor x = input({20, 5});
  for (const PadMode mode : {PadMode::reflect, PadMode::replicate, PadMode::circular}) {
    for (const Dims& amounts : {Dims{3, 2}, Dims{0, 4}, Dims{2, -1}}) {
      EXPECT_TRUE(
          is_close(pad(x.narrow(0, 0, 2), amounts, mode), pad(x, amounts, mode).narrow(0, 0, 2)));
    }
  }
}

TEST_P(Compositions, LrnWithAWindowWiderThanTheChannels) {
  const Tensor x = input({2, 3, 4, 4});
  const Tensor y = run("LRN", 18, {x}, {attribute("size", 100), attribute("alpha", 50.0)});
  EXPECT_TRUE(is_close(y, x / pow(1 + 0.5 * square(x).sum(1, true), 0.75), 1e-6));
}

TEST_P(Compositions, UniqueCountsInEitherOrder) {
  const Tensor x = floats({7, 2, 7, 5, 2, 7});
  const std::vector<Tensor> sorted = run_for(4, "Unique", 18, {x});
  EXPECT_TRUE(holds(sorted[2], {2, 0, 2, 1, 0, 2}));
  EXPECT_TRUE(holds(sorted[3], {2, 1, 3}));
  const std::vector<Tensor> as_met = run_for(4, "Unique", 18, {x}, {attribute("sorted", 0)});
  EXPECT_TRUE(holds(as_met[2], {0, 1, 0, 2, 1, 0}));
  EXPECT_TRUE(holds(as_met[3], {3, 2, 1}));
  EXPECT_EQ(run_for(4, "Unique", 18, {input({0})})[3].shape(), (Shape{0}));
}

TEST_P(Compositions, ScansDownColumnsAgreeWithThoseAlongRows) {
  for (const std::int64_t columns : {2, 128, 129, 700}) {
    const Tensor x = floor(input({3, 50, columns}) * 9);
    EXPECT_TRUE(is_close(cumsum(x, 1), cumsum(x.transpose(1, 2).contiguous(), 2).transpose(1, 2)));
  }
}

TEST_P(Compositions, BytesReduceAsWiderIntegersDo) {
  const Tensor numbers = floor(input({70, 3001}) * 127);
  for (const Tensor& x :
       {numbers.to(DType::int8), abs(2 * numbers).to(DType::uint8), numbers > 125, numbers < 126}) {
    const Tensor wide = x.to(DType::int64);
    for (const Dims& dims : {Dims{0}, Dims{1}, Dims{}}) {
      EXPECT_TRUE(is_close(x.amax(dims), wide.amax(dims).to(x.dtype())));
      EXPECT_TRUE(is_close(x.amin(dims), wide.amin(dims).to(x.dtype())));
      EXPECT_TRUE(is_close(x.argmax(dims), wide.argmax(dims)));
      EXPECT_TRUE(is_close(x.argmin(dims), wide.argmin(dims)));
      EXPECT_TRUE(is_close(x.sum(dims), wide.sum(dims)));
      EXPECT_TRUE(is_close(x.mean(dims), wide.to(DType::float32).mean(dims), 1e-6));
    }
  }
}

}  // namespace
}  // namespace tenon::test
