#include <gtest/gtest.h>
#include <tenon/tenon.hpp>

#include <atomic>
#include <cstdlib>
#include <new>

#include "tests/internal/quantized.hpp"

namespace {

std::atomic<long> allocations = 0;

}  // namespace

// A tensor's elements come from malloc, but never without a record of its storage from here.
void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace tenon::test {
namespace {

TEST(Replay, AllocatesNothing) {
  const Tensor image = rand({1, 64, 24, 24});
  const Tensor filters = rand({64, 64, 3, 3}).freeze();
  const Tensor weight = rand({64, 64});
  const auto work = [&] {
    const Tensor smooth = relu(conv2d(image, filters, {}, /*stride=*/1, /*padding=*/1));
    const Tensor small = max_pool2d(conv2d(smooth, filters, {}, /*stride=*/2, /*padding=*/1), 2);
    const Tensor tokens = gelu(linear(small.reshape({1, 1, 64, 36}).transpose(2, 3), weight));
    const Tensor mixed = scaled_dot_product_attention(tokens, tokens, tokens);
    return softmax(layer_norm(mixed + rand(mixed.shape()), {64})).sum();
  };
  Tensor result;
  const Graph graph = capture(Device::cpu(), [&] { result = work(); });
  graph.replay();  // Starts the threads.

  const long before = allocations;
  graph.replay();
  EXPECT_EQ(allocations, before);
  EXPECT_NEAR(result.item<float>(), 36, 1e-3);
}

// The weights are not frozen, so every replay packs them too.
TEST(Replay, OfQuantizedProductsAllocatesNothing) {
  const internal::IntegerOperands integers{.a = 2 * ones({64, 256}),
                                           .b = ones({256, 128}, DType::int8)};
  const Tensor hidden = empty({64, 128});
  const internal::BlockOperands blocks{
      .a = hidden, .codes = full({128, 4, 16}, 0x99, DType::uint8), .scales = ones({128, 4})};
  const Tensor results = empty({2, 64, 128});
  const Graph graph = capture(Device::cpu(), [&] {
    internal::quantized_matmul(integers, {}, hidden);
    for (const int allows_int8 : {0, 1}) {
      internal::block_matmul(blocks, {4, 32, allows_int8}, results.select(0, allows_int8));
    }
  });
  graph.replay();

  const long before = allocations;
  graph.replay();
  EXPECT_EQ(allocations, before);
  EXPECT_NEAR(results.mean().item<float>(), 2 * 256 * 128, 1);
}

TEST(Replay, TheCountSeesIntoTheLibrary) {
  const Tensor x = ones({4});
  const long before = allocations;
  const Tensor y = relu(x);
  EXPECT_GT(allocations, before);
}

}  // namespace
}  // namespace tenon::test
