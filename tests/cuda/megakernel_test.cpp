// The megakernel, which a graph of a decoder's layers becomes, against the separate kernels that
// eager calls of the same layers launch.
#include <cuda.h>
#include <cudaTypedefs.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "tests/cuda/driver_hook.hpp"
#include "tests/cuda/small_stack.hpp"
#include "tests/internal/internal.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

PFN_cuGraphKernelNodeSetAttribute_v11000 real_set_attribute;
std::atomic<int> cooperative_nodes;

CUresult set_attribute(CUgraphNode node, CUlaunchAttributeID id,
                       const CUlaunchAttributeValue* value) {
  if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) ++cooperative_nodes;
  return real_set_attribute(node, id, value);
}

// A step of a stack as a graph.
struct Replayed {
  Replayed(const StackForm& form, Device device, bool gives_hidden_states = false)
      : stack(form, device) {
    const int before = cooperative_nodes;
    graph = capture(device, [&] { results = stack.step(gives_hidden_states); });
    megakernels = cooperative_nodes - before;
  }

  SmallStack stack;
  std::vector<Tensor> results;
  Graph graph;
  int megakernels;
};

class Megakernel : public DeviceTest {
 protected:
  void SetUp() override {
    if (device().description().find("compute capability 9.0") == std::string::npos) {
      GTEST_SKIP() << "needs Hopper";
    }
  }

  // Positions go down, since a step spoils the cache after its own.
  static void check(const StackForm& form, int megakernels = 1, bool gives_hidden_states = false) {
    SCOPED_TRACE(form.name);
    Replayed replayed(form, device(), gives_hidden_states);
    EXPECT_EQ(replayed.megakernels, megakernels) << replayed.graph.plan();
    SmallStack eager(form, device());
    const double tolerance = 4 * std::sqrt(form.layers) * epsilon(form.dtype);
    for (const std::int64_t position : {form.capacity - 1, form.capacity / 2, 63L, 2L, 0L}) {
      SCOPED_TRACE(testing::Message() << "at position " << position);
      replayed.stack.move_to(position);
      eager.move_to(position);
      replayed.graph.replay();
      const std::vector<Tensor> wanted = eager.step(gives_hidden_states);
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        ASSERT_TRUE(all(isfinite(wanted[i])).item<bool>());
        ASSERT_TRUE(is_close(replayed.results[i], wanted[i], tolerance)) << "result " << i;
      }
      for (std::size_t i = 0; i < eager.caches().size(); ++i) {
        const Tensor& cache = replayed.stack.caches()[i];
        ASSERT_TRUE(
            is_close(cache.select(2, position), eager.caches()[i].select(2, position), tolerance));
        ASSERT_TRUE(all(cache.slice(2, 0, position) == eager.caches()[i].slice(2, 0, position))
                        .item<bool>());
        ASSERT_TRUE(all(isnan(cache.slice(2, position + 1))).item<bool>());
      }
    }
  }
};
TENON_TEST_ON_DEVICES(Megakernel);

TEST_P(Megakernel, TakesEachFormOfLayer) {
  check({.name = "Llama", .has_mask = true});
  check({.name = "in bfloat16", .dtype = DType::bfloat16});
  check({.name = "rotated by halves", .rotary = RotaryForm::kByHalves});
  check({.name = "Qwen3", .head_dim = 128, .normalizes_heads = true});
  check({.name = "GPT-2", .key_heads = 6, .rotary = RotaryForm::kNone, .is_gpt = true});
  check({.name = "one key head", .key_heads = 1, .head_dim = 80});
  check({.name = "narrow heads", .heads = 8, .head_dim = 16, .has_mask = true});
}

TEST_P(Megakernel, TakesEachFormatOfWeights) {
  check({.name = "4 bits", .bits = 4});
  check({.name = "with zeros", .dtype = DType::bfloat16, .bits = 4, .has_zeros = true});
  check({.name = "8 bits", .is_gpt = true, .bits = 8, .block_size = 64, .has_zeros = true});
  check({.name = "blocks that pass K", .bits = 4, .block_size = 128});
  check({.name = "a float32 model",
         .has_float32_caches = true,
         .has_mask = true,
         .bits = 4,
         .has_zeros = true,
         .has_float32_scales = true});
}

TEST_P(Megakernel, TakesProductsOfManyStagesAndTiles) {
  check({.name = "16 bits", .layers = 2, .hidden = 2336, .inner = 8992, .vocabulary = 9000});
  check({.name = "4 bits", .layers = 2, .hidden = 2336, .inner = 8992, .is_gpt = true, .bits = 4});
}

TEST_P(Megakernel, SplitsALongCacheAmongBlocks) {
  check({.name = "eight splits", .capacity = 5000, .has_mask = true});
  check({.name = "three splits", .heads = 40, .key_heads = 4, .capacity = 1500});
  check(
      {.name = "float32", .has_float32_caches = true, .head_dim = 128, .capacity = 700, .bits = 4});
}

TEST_P(Megakernel, StoresTheResultsThatAreReadLater) {
  check({.name = "hidden states"}, 1, /*gives_hidden_states=*/true);
}

TEST_P(Megakernel, TakesMoreLayersThanOneLaunchHolds) {
  constexpr int kLaunches = CUDA_VERSION >= 12010 ? 2 : 10;
  check({.name = "40 layers", .layers = 40}, kLaunches);
}

TEST_P(Megakernel, LeavesOtherLayersToTheSeparateKernels) {
  check({.name = "rotated backwards", .rotary = RotaryForm::kBackwards}, 0);
  check({.name = "small blocks", .bits = 4, .block_size = 16}, 0);
  check({.name = "wide heads", .head_dim = 192}, 0);
}

TEST_P(Megakernel, StaysOutOfAConditionalNodeButMayComeBeforeOne) {
  SmallStack outside({}, device());
  SmallStack inside({}, device());
  outside.move_to(5);
  inside.move_to(5);
  Tensor first;
  Tensor second;
  const int before = cooperative_nodes;
  const Graph graph = capture(device(), [&] {
    first = outside.step(false).front();
    const auto step = [&] { return inside.step(false).front(); };
    second = cond(all(isfinite(first)), step, [&] { return zeros_like(first); });
  });
  EXPECT_EQ(cooperative_nodes - before, 1);
  graph.replay();
  EXPECT_TRUE(is_close(second, first, 16 * epsilon(StackForm().dtype)));
}

TEST_P(Megakernel, GivesTheSameBitsFromATransientExecutableAndFromAnUpdatedGraph) {
  const std::shared_ptr<core::Executable> executable = internal::executable(device());
  for (const bool is_transient : {true, false, false, true}) {
    const StackForm form{.bits = is_transient ? 4 : 16};
    Replayed replayed(form, device());
    SmallStack stack(form, device());
    replayed.stack.move_to(100);
    stack.move_to(100);
    replayed.graph.replay();

    const Tensor logits = zeros_like(replayed.results.front());
    const auto plan =
        internal::plan(device(), [&] { logits.copy_from(stack.step(false).front()); });
    internal::load(*executable, *plan, is_transient);
    for (int launch = 0; launch < 8; ++launch) {
      internal::launch(*executable, device());
    }
    EXPECT_TRUE(is_close(logits, replayed.results.front()));
  }
}

TEST_P(Megakernel, PassesOnNansOfAnyBits) {
  for (const bool has_float32_caches : {false, true}) {
    Replayed replayed({.has_float32_caches = has_float32_caches, .capacity = 2000, .bits = 4},
                      device());
    replayed.stack.move_to(1999);
    const Tensor& values = replayed.stack.caches().at(1);
    const std::int64_t bytes = values.numel() * element_size(values.dtype());
    from_blob(values.data(), {bytes}, DType::uint8, device()).fill(255);  // As in an empty mailbox.
    replayed.graph.replay();
    EXPECT_TRUE(all(isnan(replayed.results.front())).item<bool>());
  }
}

TEST_P(Megakernel, ReportsAnAppendPastTheEndAndWritesNothing) {
  const StackForm form{};
  Replayed replayed(form, device());
  const Tensor before = replayed.stack.caches().front().clone();
  replayed.stack.move_to(form.capacity);
  const auto overflow = [&] {
    replayed.graph.replay();
    Stream::current(device()).synchronize();
  };
  EXPECT_TRUE(fails(overflow, ErrorCode::out_of_range, {"index 160"}));
  EXPECT_TRUE(is_close(replayed.stack.caches().front(), before));
}

TEST_P(Megakernel, GivesTheSameBitsOnSeveralStreamsAtOnce) {
  constexpr int kReplays = 200;
  const auto decode = [](const StackForm& form) {
    const StreamGuard guard{Stream(device())};
    Replayed replayed(form, device());
    replayed.stack.move_to(form.capacity - 1);
    replayed.graph.replay();
    const Tensor first = replayed.results.front().clone();
    Tensor differs = zeros_like(first != first);
    for (int replay = 0; replay < kReplays; ++replay) {
      replayed.graph.replay();
      differs = differs | (replayed.results.front() != first);
    }
    EXPECT_FALSE(any(differs).item<bool>()) << form.name;
  };
  const std::jthread threads[] = {
      std::jthread(decode, StackForm{.name = "16 bits"}),
      std::jthread(decode, StackForm{.name = "4 bits", .hidden = 256, .bits = 4}),
      std::jthread(decode, StackForm{.name = "long", .capacity = 3000})};
}

}  // namespace

void hook_driver_function(std::string_view name, void*& address) {
  if (name == "cuGraphKernelNodeSetAttribute") wrap(address, real_set_attribute, set_attribute);
}

}  // namespace tenon::test
