// Tensors as text.
#include <cfloat>
#include <iomanip>
#include <sstream>

#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

class Printing : public DeviceTest {
 protected:
  // Up to the shape.
  static std::string values_of(const Tensor& x) {
    const std::string text = to_string(x.to(device()));
    return text.substr(0, text.find(", shape="));
  }
};
TENON_TEST_ON_DEVICES(Printing);

TEST_P(Printing, NamesTheShapeTypeAndDevice) {
  std::ostringstream out;
  out << floats({1, 2});
  EXPECT_EQ(out.str(), "tensor([1, 2], shape=[2], dtype=float32, device=" + device().name() + ")");
}

TEST_P(Printing, AlignsRowsAndFollowsStrides) {
  EXPECT_EQ(values_of(floats({1, -2.5, 3, 40}).view({2, 2}).transpose(0, 1)),
            "tensor([[   1,    3],\n"
            "        [-2.5,   40]]");
  EXPECT_EQ(values_of(arange(4).view({2, 1, 2})),
            "tensor([[[0, 1]],\n"
            "\n"
            "        [[2, 3]]]");
}

TEST_P(Printing, ShowsEveryKindOfValue) {
  EXPECT_EQ(values_of(tensor({true, false})), "tensor([ true, false]");
  EXPECT_EQ(values_of(tensor<std::int8_t>({65})), "tensor([65]");
  EXPECT_EQ(values_of(tensor({UINT64_MAX})), "tensor([18446744073709551615]");
  EXPECT_EQ(values_of(tensor({half(0.25F)})), "tensor([0.25]");
  EXPECT_EQ(values_of(tensor({1.0 / 3, 1e-300}, DType::float64)), "tensor([0.333333,   1e-300]");
  EXPECT_EQ(values_of(tensor({-kNan, -kInfinity})), "tensor([ nan, -inf]");
}

TEST_P(Printing, HandlesRankZeroAndNoElements) {
  EXPECT_EQ(values_of(full({}, 6.0)), "tensor(6");
  EXPECT_EQ(values_of(empty({2, 0})), "tensor([]");
  EXPECT_EQ(to_string(Tensor()), "tensor(undefined)");
}

TEST_P(Printing, ShortensALargeTensor) {
  EXPECT_EQ(values_of(arange(2000)), "tensor([   0,    1,    2, ..., 1997, 1998, 1999]");
  EXPECT_EQ(values_of(floats({7}).expand({std::int64_t{1} << 40})),
            "tensor([7, 7, 7, ..., 7, 7, 7]");
}

TEST_P(Printing, FollowsTheStreamsPrecisionAndNotation) {
  const Tensor x = tensor({1.0 / 3, 250.0}, {DType::float64, device()});
  std::ostringstream out;
  out << std::setprecision(12) << x << std::setprecision(2) << std::fixed << x << std::scientific
      << x;
  EXPECT_TRUE(mentions(
      out.str(), {"[0.333333333333,            250]", "[  0.33, 250.00]", "[3.33e-01, 2.50e+02]"}));
  const std::string longest = to_string(tensor(-DBL_MAX, DType::float64), {1000, Notation::fixed});
  EXPECT_TRUE(mentions(longest, {"(-1797", "368." + std::string(100, '0') + ","}));
}

TEST_P(Printing, TakesOptions) {
  const Tensor x = arange(9, device());
  PrintOptions options;
  options.threshold = 8;
  options.edge_items = 1;
  EXPECT_TRUE(mentions(to_string(x, options), {"[0, ..., 8]"}));
  options.threshold = 9;
  options.line_width = 20;
  EXPECT_TRUE(mentions(to_string(x, options), {"[0, 1, 2, 3,\n"}));
  options.edge_items = 0;
  EXPECT_TRUE(fails([&] { to_string(x, options); }, ErrorCode::invalid_argument, {"edge"}));
  EXPECT_TRUE(fails([&] { to_string(x, {-1}); }, ErrorCode::invalid_argument, {"precision"}));
}

TEST_P(Printing, WrapsLongRows) {
  std::istringstream lines(values_of(arange(500)));
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) {
    EXPECT_LE(line.size(), 100U);
  }
  EXPECT_GT(count, 20);
}

}  // namespace
}  // namespace tenon::test
