// Indices, dimensions and sizes take integers of every kind, and no floating-point number.
#include <gmock/gmock.h>
#include <tenon/kernel.hpp>
#include <tenon/tenon.hpp>

#include <array>
#include <atomic>
#include <tuple>

#include "tests/support/compare.hpp"

namespace tenon::test {
namespace {

enum Axis { kRows, kColumns };

template <class T>
struct Wrapped {
  operator T() const { return {}; }
};

template <class Call, class... Numbers>
constexpr int kAccepted = (int{std::is_invocable_v<Call, Tensor, Numbers>} + ...);

template <class Call>
constexpr bool takes_only_integers(Call /*call*/) {
  return kAccepted<Call, int, std::size_t, std::uint8_t, long long, Axis, Wrapped<int>> == 6 &&
         kAccepted<Call, float, double, long double, half> == 0;
}

// Only a macro can put an expression where a failure to compile is not an error.
#define EXPECT_ONLY_INTEGERS(...)    \
  static_assert(takes_only_integers( \
      [](const auto& x, auto n) -> decltype(void(__VA_ARGS__)) { std::ignore = std::tie(x, n); }))

EXPECT_ONLY_INTEGERS(x[n]);
EXPECT_ONLY_INTEGERS(x.size(n));
EXPECT_ONLY_INTEGERS(x.stride(n));
EXPECT_ONLY_INTEGERS(x.select(0, n));
EXPECT_ONLY_INTEGERS(x.narrow(0, 0, n));
EXPECT_ONLY_INTEGERS(x.slice(0, 0, 4, n));
EXPECT_ONLY_INTEGERS(x.transpose(n, 0));
EXPECT_ONLY_INTEGERS(x.flatten(n));
EXPECT_ONLY_INTEGERS(x.unsqueeze(n));
EXPECT_ONLY_INTEGERS(x.sum(n));
EXPECT_ONLY_INTEGERS(x.sum({n}));
EXPECT_ONLY_INTEGERS(x.permute({0, n}));
EXPECT_ONLY_INTEGERS(x.view({n, -1}));
EXPECT_ONLY_INTEGERS(max(x, n));
EXPECT_ONLY_INTEGERS(topk(x, n));
EXPECT_ONLY_INTEGERS(rfft(x, n));
EXPECT_ONLY_INTEGERS(cumsum(x, n));
EXPECT_ONLY_INTEGERS(softmax(x, n));
EXPECT_ONLY_INTEGERS(split(x, n));
EXPECT_ONLY_INTEGERS(split(x, {n, n}));
EXPECT_ONLY_INTEGERS(chunk(x, n));
EXPECT_ONLY_INTEGERS(cat({x, x}, n));
EXPECT_ONLY_INTEGERS(roll(x, n, 0));
EXPECT_ONLY_INTEGERS(tril(x, n));
EXPECT_ONLY_INTEGERS(gather(x, n, x));
EXPECT_ONLY_INTEGERS(one_hot(x, n));
EXPECT_ONLY_INTEGERS(conv2d(x, x, {}, 1, 0, 1, n));
EXPECT_ONLY_INTEGERS(interpolate(x, {n, n}));
EXPECT_ONLY_INTEGERS(zeros({n}));
EXPECT_ONLY_INTEGERS(zeros({2, n}));
EXPECT_ONLY_INTEGERS(eye(n));
EXPECT_ONLY_INTEGERS(linspace(0, 1, n));
EXPECT_ONLY_INTEGERS(Shape(n));
EXPECT_ONLY_INTEGERS(Shape(2, n));
EXPECT_ONLY_INTEGERS(Shape(&n, &n + 1));
EXPECT_ONLY_INTEGERS(Model::from_bytes(nullptr, n));
EXPECT_ONLY_INTEGERS(std::declval<KernelCall&>().input(n));
EXPECT_ONLY_INTEGERS(std::declval<KernelCall&>().set_output(0, {n}, DType::int8));

static_assert(!std::is_convertible_v<Wrapped<double>, Integer>);
static_assert(!std::is_convertible_v<DType, Integer>);
static_assert(!std::is_convertible_v<int, Shape> && !std::is_convertible_v<double, Shape>);
static_assert(!std::is_convertible_v<bool, Dims>);

TEST(Integers, OfEveryKindKeepTheirValue) {
  const Tensor x = arange(6).view({2, 3});
  const std::atomic<int> shared = 1;
  const struct { unsigned bits : 2; } packed{1};
  for (const Tensor& row : {x[std::size_t{1}], x[kColumns], x[shared], x[packed.bits], x[-1],
                            x[std::integral_constant<int, 1>()]}) {
    EXPECT_TRUE(holds(row, {3, 4, 5}));
  }
  EXPECT_TRUE(holds(x.sum(kColumns), {3, 12}));
  EXPECT_TRUE(holds(x.sum({shared}), {3, 12}));
  EXPECT_TRUE(holds(x[{}], {0, 1, 2}));
  EXPECT_TRUE(holds(x.sum({}), {15}));
}

TEST(Integers, MakeShapesAsTheyMakeVectors) {
  using testing::ElementsAre;
  const std::array<int, 2> sizes{4, 5};
  const std::initializer_list<std::int64_t> list{4, 5};
  EXPECT_THAT((Shape{sizes.size(), 3, kColumns}), ElementsAre(2, 3, 1));
  EXPECT_THAT(Shape{2}, ElementsAre(2));
  EXPECT_THAT(Shape(2), ElementsAre(0, 0));
  EXPECT_THAT(Shape(2, 3), ElementsAre(3, 3));
  EXPECT_THAT(Shape(sizes.begin(), sizes.end()), ElementsAre(4, 5));
  EXPECT_THAT(zeros(list).shape(), ElementsAre(4, 5));
  EXPECT_THAT(zeros(std::vector<std::int64_t>(list)).shape(), ElementsAre(4, 5));
  EXPECT_THAT(zeros({}).shape(), ElementsAre());
  EXPECT_THAT(Dims(list).values(), ElementsAre(4, 5));
}

TEST(Integers, InBracesAreStillOneNumberWhereAListWouldDoToo) {
  EXPECT_EQ(split(arange(6), {2}).size(), 3U);
  EXPECT_EQ(split(arange(6), {2, 4}).size(), 2U);
  EXPECT_EQ(eye(3, {}).shape(), (Shape{3, 0}));
}

}  // namespace
}  // namespace tenon::test
