// Wrong shapes, types, indices and devices give errors that name the op and the offending values.
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

testing::AssertionResult rejects(const std::function<void()>& call,
                                 const std::vector<std::string>& phrases) {
  return fails(call, ErrorCode::invalid_argument, phrases);
}

class Errors : public DeviceTest {
 protected:
  static Tensor of(const Shape& shape, DType dtype = DType::float32) {
    return zeros(shape, {dtype, device()});
  }

  const Tensor x_ = of({2, 3});
};
TENON_TEST_ON_DEVICES(Errors);

TEST_P(Errors, Factories) {
  EXPECT_TRUE(rejects([] { of({2, -3}); }, {"[2, -3]", "negative"}));
  EXPECT_TRUE(rejects([] { of({1LL << 40, 1LL << 40}); }, {"too large"}));
  EXPECT_TRUE(
      fails([] { of(Shape(13, 1)); }, ErrorCode::unsupported, {"rank of 13", "limit of 12"}));
  EXPECT_TRUE(rejects([] { tensor({1, 2, 3}, {2, 2}, device()); }, {"[2, 2]"}));
  EXPECT_TRUE(rejects([] { full({1}, 300, {DType::int8, device()}); }, {"300", "int8"}));
  EXPECT_TRUE(rejects([] { arange(0, 5, 0, device()); }, {"arange", "step"}));
  EXPECT_TRUE(rejects([] { arange(0, kInfinity, device()); }, {"arange"}));
  EXPECT_TRUE(rejects([] { linspace(0, 1, -1, device()); }, {"linspace", "-1"}));
  EXPECT_TRUE(rejects([] { rand({2}, {DType::int32, device()}); }, {"rand", "int32"}));
  EXPECT_TRUE(rejects([] { randint(5, 5, {2}, device()); }, {"randint", "5"}));
  EXPECT_TRUE(rejects(
      [] {
        randint(0, 300, {2}, {DType::uint8, device()});
      },
      {"randint", "uint8"}));
}

TEST_P(Errors, Views) {
  EXPECT_TRUE(rejects([&] { x_.reshape({4, -1}); }, {"reshape", "[2, 3]", "[4, -1]"}));
  EXPECT_TRUE(rejects([&] { x_.reshape({-1, -1}); }, {"reshape", "only one"}));
  EXPECT_TRUE(rejects([&] { x_.transpose(0, 1).view({6}); }, {"view", "strides [1, 3]"}));
  EXPECT_TRUE(rejects([&] { x_.transpose(0, 2); }, {"transpose", "dimension 2", "rank 2"}));
  EXPECT_TRUE(rejects([&] { x_.permute({1, 1}); }, {"permute", "twice"}));
  EXPECT_TRUE(rejects([&] { x_.expand({4, 3}); }, {"expand", "[2, 3]", "[4, 3]"}));
  EXPECT_TRUE(rejects([&] { x_.slice(0, 0, 2, -1); }, {"slice", "step"}));
  EXPECT_TRUE(rejects([&] { x_.flatten(1, 0); }, {"flatten"}));
  EXPECT_TRUE(fails([&] { x_[2]; }, ErrorCode::out_of_range, {"index 2", "[2, 3]"}));
  EXPECT_TRUE(fails([&] { x_.narrow(1, 2, INT64_MAX); }, ErrorCode::out_of_range, {"narrow"}));
}

TEST_P(Errors, ElementwiseOps) {
  EXPECT_TRUE(rejects([&] { x_ + of({4}); }, {"add", "[2, 3]", "[4]"}));
  EXPECT_TRUE(rejects([&] { x_& x_; }, {"bitwise_and", "float32"}));
  EXPECT_TRUE(rejects([&] { where(x_, 1, 0); }, {"where", "bool", "float32"}));
  EXPECT_TRUE(rejects([] { of({1}, DType::uint64) + of({1}, DType::int8); }, {"uint64", "int8"}));
  EXPECT_TRUE(rejects([] { add(1, 2); }, {"add", "tensor"}));
  EXPECT_TRUE(rejects([&] { x_ + Tensor(); }, {"undefined"}));
}

TEST_P(Errors, WritesLeaveTheirTargetAlone) {
  const Tensor whole = of({2}, DType::int32);
  EXPECT_TRUE(rejects([&] { x_[0] += x_ + 1; }, {"[2, 3]", "[3]"}));
  EXPECT_TRUE(rejects([&] { x_.copy_from(ones({2})); }, {"copy", "[2]", "[2, 3]"}));
  EXPECT_TRUE(rejects([&] { x_.expand({2, 2, 3}) += 1; }, {"add", "strides [0, 3, 1]"}));
  EXPECT_TRUE(rejects([&] { whole += 1.5; }, {"add", "int32"}));
  EXPECT_TRUE(holds(x_, {0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(whole, {0, 0}));
}

TEST_P(Errors, Reading) {
  EXPECT_TRUE(rejects([&] { x_.item<float>(); }, {"item", "[2, 3]"}));
  EXPECT_TRUE(rejects([&] { x_.data<int>(); }, {"data", "float32", "int32"}));
  EXPECT_TRUE(rejects([] { Tensor().shape(); }, {"undefined"}));
}

TEST_P(Errors, ReductionsAndSorting) {
  EXPECT_TRUE(rejects([&] { x_.sum(-3); }, {"sum", "dimension -3"}));
  EXPECT_TRUE(rejects([&] { x_.mean({1, -1}); }, {"mean", "twice"}));
  EXPECT_TRUE(rejects([] { of({2, 0}).amax(1); }, {"amax", "[2, 0]"}));
  EXPECT_TRUE(rejects([&] { norm(x_, -1); }, {"norm", "-1"}));
  EXPECT_TRUE(rejects([&] { topk(x_, 4); }, {"topk", "4", "3"}));
}

TEST_P(Errors, JoiningAndIndexing) {
  const Tensor indices = of({2}, DType::int64);
  EXPECT_TRUE(rejects([] { cat({}); }, {"cat"}));
  EXPECT_TRUE(rejects([&] { cat({x_, of({2, 4})}); }, {"cat", "[2, 3]", "[2, 4]"}));
  EXPECT_TRUE(rejects([&] { stack({x_, of({3})}); }, {"stack", "[2, 3]", "[3]"}));
  EXPECT_TRUE(rejects([&] { pad(x_, {1, 1, 1}); }, {"pad", "3 amounts"}));
  EXPECT_TRUE(rejects([&] { tile(x_, -1); }, {"tile", "-1"}));
  EXPECT_TRUE(rejects([&] { tril(x_[0]); }, {"tril", "[3]"}));
  EXPECT_TRUE(rejects([&] { index_select(x_, 0, of({2})); }, {"index_select", "float32"}));
  EXPECT_TRUE(rejects([&] { gather(x_, 0, indices); }, {"gather", "[2]", "[2, 3]"}));
  EXPECT_TRUE(rejects([&] { index_add(x_, 0, indices, of({2, 4})); }, {"[2, 4]"}));
}

TEST_P(Errors, AnIndexOutOfRangeComesByTheNextWait) {
  for (const std::int64_t index : {std::int64_t{3}, std::int64_t{-4}, INT64_MIN}) {
    const Tensor indices = tensor({index}, device());
    EXPECT_TRUE(fails([&] { index_select(x_, 1, indices).to_vector<float>(); },
                      ErrorCode::out_of_range, {"index", std::to_string(index)}));
    const auto scatter_and_wait = [&] {
      index_scatter_into(x_, 1, indices, 1);
      device().synchronize();
    };
    EXPECT_TRUE(fails(scatter_and_wait, ErrorCode::out_of_range, {"index"}));
    EXPECT_TRUE(holds(x_ + 1, {1, 1, 1, 1, 1, 1}));
  }
}

TEST_P(Errors, Products) {
  EXPECT_TRUE(rejects(
      [&] {
        matmul(x_, of({4, 5}));
      },
      {"matmul: cannot multiply [2, 3] by [4, 5]: inner sizes 3 and 4 differ"}));
  EXPECT_TRUE(rejects([&] { matmul(x_, of({3}, DType::float16)); }, {"float32", "float16"}));
  EXPECT_TRUE(rejects([&] { matmul(x_, of({})); }, {"matmul", "[]"}));
  EXPECT_TRUE(rejects([] { matmul(of({2, 1, 1}), of({3, 1, 1})); }, {"matmul", "2", "3"}));
  EXPECT_TRUE(rejects([&] { linear(x_, of({5, 4})); }, {"linear", "[2, 3]"}));
  EXPECT_TRUE(rejects([&] { linear(x_, of({5, 3}), of({4})); }, {"linear", "[4]"}));
}

TEST_P(Errors, Windows) {
  const Tensor image = of({1, 4, 5, 5});
  const Tensor weight = of({6, 4, 3, 3});
  EXPECT_TRUE(rejects([&] { conv2d(x_, weight); }, {"conv", "[2, 3]"}));
  EXPECT_TRUE(rejects([&] { conv2d(image, of({6, 3, 3, 3})); }, {"conv", "[6, 3, 3, 3]"}));
  EXPECT_TRUE(rejects([&] { conv2d(image, of({6, 4, 7, 7})); }, {"conv", "7", "5"}));
  EXPECT_TRUE(rejects([&] { conv2d(image, weight, of({5})); }, {"conv", "[5]"}));
  EXPECT_TRUE(rejects([&] { conv2d(image, weight, {}, 0); }, {"conv", "stride"}));
  EXPECT_TRUE(rejects([&] { conv2d(image, weight, {}, {1, 1, 1}); }, {"conv", "stride"}));
  EXPECT_TRUE(rejects([&] { conv2d(image, weight, {}, 1, INT64_MAX); }, {"conv", "padding"}));
  EXPECT_TRUE(rejects([&] { conv2d(image, weight, {}, 1, 0, 1, 0); }, {"conv", "groups"}));
  EXPECT_TRUE(rejects([&] { max_pool2d(image, 0); }, {"max_pool", "0"}));
  EXPECT_TRUE(rejects([&] { adaptive_avg_pool2d(image, -1); }, {"adaptive_avg_pool", "-1"}));
}

TEST_P(Errors, Layers) {
  const Tensor heads = of({1, 4, 5, 8});
  const auto attend = [&](const Tensor& key, const Tensor& mask) {
    scaled_dot_product_attention(heads, key, key, mask);
  };
  EXPECT_TRUE(rejects([] { softmax(of({2}, DType::int32)); }, {"softmax", "int32"}));
  EXPECT_TRUE(rejects([&] { layer_norm(x_, 4); }, {"layer_norm", "[4]", "[2, 3]"}));
  EXPECT_TRUE(rejects([&] { layer_norm(x_, 3, of({2})); }, {"layer_norm", "[2]"}));
  EXPECT_TRUE(rejects([&] { group_norm(heads, 3); }, {"group_norm", "3", "4"}));
  EXPECT_TRUE(rejects([&] { batch_norm(heads, of({3}), of({4})); }, {"batch_norm", "[3]"}));
  EXPECT_TRUE(rejects([&] { attend(of({1, 4, 5, 7}), {}); }, {"attention", "[1, 4, 5, 7]"}));
  EXPECT_TRUE(rejects([&] { attend(of({1, 3, 5, 8}), {}); }, {"attention", "3", "4"}));
  EXPECT_TRUE(rejects([&] { attend(heads, of({6})); }, {"attention", "[6]"}));
}

TEST_P(Errors, MixedDevices) {
  if (device().is_cpu()) GTEST_SKIP() << "needs a second device";
  const Tensor on_host = zeros({3});
  const Tensor indices = zeros({1}, DType::int64);
  const std::string name = device().name();
  EXPECT_TRUE(rejects([&] { x_ + on_host; }, {"add", "cpu", name}));
  EXPECT_TRUE(rejects([&] { on_host += x_[0]; }, {"add", "cpu", name}));
  EXPECT_TRUE(rejects([&] { matmul(x_, on_host); }, {"matmul", "cpu", name}));
  EXPECT_TRUE(rejects([&] { cat({x_[0], on_host}); }, {"cat", "cpu", name}));
  EXPECT_TRUE(rejects([&] { index_select(x_, 0, indices); }, {"index_select", "cpu", name}));
  EXPECT_TRUE(rejects([&] { layer_norm(x_, 3, on_host); }, {"layer_norm", "cpu", name}));
  EXPECT_TRUE(rejects([] { rand({1}, device(), Generator(1)); }, {"rand", "cpu", name}));
}

TEST(DeviceNames, AreCheckedForForm) {
  for (const std::string name : {"", ":0", "cpu:", "cpu:-1", "cuda:x", "cuda:0 ", "cpu:1"}) {
    EXPECT_TRUE(rejects([&] { Device{name}; }, {name}));
  }
  EXPECT_EQ(Device("cpu:0"), Device::cpu());
}

}  // namespace
}  // namespace tenon::test
