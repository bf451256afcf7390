// Large elementwise programs.
#include "tests/cuda/large.hpp"

namespace tenon::test {
namespace {

TEST_P(Large, FusedProgramsWithComparisonsAndBroadcasting) {
  const auto program = [](const Tensors& x) {
    const Tensor shifted = x[0] * x[1] + x[2];
    return where(shifted > x[0], shifted - x[1], where(x[2] == 0, abs(shifted), x[0] * 3));
  };
  for (const Shape& shape : {Shape{301, 1001}, Shape{2000, 1024}, Shape{1, 1500001},
                             Shape{100001, 21}, Shape{400000, 3}}) {
    const Tensors operands = {whole(shape), whole({shape[1]}), whole({shape[0], 1})};
    expect_as_on_cpu(program, operands);

    for (const DType dtype : {DType::int32, DType::int64}) {
      Tensors integers;
      for (const Tensor& operand : operands) {
        integers.push_back(operand.to(device(), dtype));
      }
      Tensor actual;
      capture(device(), [&] { actual = program(integers); }).replay();
      EXPECT_TRUE(is_close(actual.cpu(), program(operands).to(dtype), 0));
    }
  }
}

TEST_P(Large, FusedProgramsLoadAndStoreNarrowTypes) {
  const auto program = [](const Tensor& mask, const Tensor& x, const Tensor& y) {
    const Tensor chosen = where(mask, x, y) * 2;
    return Tensors{chosen, chosen > y};
  };
  for (const Shape& shape : {Shape{301, 1001}, Shape{2000, 1024}, Shape{1, 1500001}}) {
    for (const DType dtype : {DType::int8, DType::int16, DType::float16}) {
      const Tensor mask = rand(shape) < 0.5;
      const Tensor x = whole(shape).to(dtype);
      const Tensor y = whole({shape[1]}).to(dtype);
      const Tensors placed = {mask.to(device()), x.to(device()), y.to(device())};
      Tensors actual;
      capture(device(), [&] { actual = program(placed[0], placed[1], placed[2]); }).replay();
      const Tensors wanted = program(mask, x, y);
      EXPECT_TRUE(is_close(actual[0].cpu(), wanted[0], 0));
      EXPECT_TRUE(is_close(actual[1].cpu(), wanted[1], 0));
    }
  }
}

TEST_P(Large, TransposedOperands) {
  const Tensors operands = {whole({3, 601, 1001}), whole({3, 1001, 601})};
  expect_as_on_cpu([](const Tensors& x) { return x[1] * 2 + x[0].transpose(1, 2); }, operands);
  const Tensor bytes = operands[0].to(DType::int8);
  EXPECT_TRUE(
      is_close(bytes.to(device()).transpose(1, 2).contiguous().cpu(), bytes.transpose(1, 2)));
}

TEST_P(Large, FusedProgramsWithLogic) {
  const auto program = [](const Tensors& x) {
    const Tensor either = logical_or(x[0] > 0, logical_not(x[1] < 0));
    const Tensor one = logical_xor(x[0] == x[1], x[2].to(DType::boolean));
    return where(logical_and(either, one), x[0], x[2] + 2);
  };
  for (const Shape& shape : {Shape{3, 5, 7}, Shape{67, 131, 61}, Shape{66, 130, 64}}) {
    expect_as_on_cpu(program, {whole(shape), whole({shape[0], 1, shape[2]}), whole({shape[1], 1})});
  }
}

TEST_P(Large, FusedProgramsWithManyValuesAliveAtOnce) {
  const auto program = [](const Tensors& x) {
    Tensor total = x[0][0];
    for (std::int64_t i = 0; i < x[0].size(0); ++i) {
      const Tensor term = x[0][i];
      total = total + abs(term) + relu(term) + sign(term) + floor(term);
    }
    return total;
  };
  expect_as_on_cpu(program, {whole({7, 400001})});
}

TEST_P(Large, ProgramsUpdateOnlyTheViewThatTheyAreGiven) {
  for (const std::int64_t step : {1, 3}) {
    const auto update = [&](const Tensors& x) {
      Tensor y = x[0] + 1;
      y.slice(1, 1, 1000, step) += x[0].slice(1, 2, 1001, step) * 2;
      return y;
    };
    expect_as_on_cpu(update, {whole({1500, 1004})});
  }
}

// Further than the offsets of one launch may reach.
TEST_P(Large, ProgramsTakeRowsThatLieFarApart) {
  const Tensor x = whole({3, 1001}).to(DType::int8);
  const Tensor rows = empty({3, (1 << 29) + 4}, {device(), DType::int8}).slice(1, 0, 1001);
  rows.copy_from(x);
  rows *= rows + 2;
  EXPECT_TRUE(is_close(rows.cpu(), x * (x + 2), 0));
}

}  // namespace
}  // namespace tenon::test
