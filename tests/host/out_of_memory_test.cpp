// Each allocation of the host's fails in turn: there is an error or the right answer, nothing
// leaks, and the next request works.
#include <cstdlib>

#include "tests/host/failing_heap.hpp"
#include "tests/host/work.hpp"
#include "tests/standin/controls.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/system.hpp"
#include "tests/tokenizer/files.hpp"

namespace tenon::test {
namespace {

// Says whether its answer was right. It cannot use assertions, which allocate.
using Request = std::function<bool()>;

enum class Outcome { undisturbed, absorbed, refused, wrong };

Outcome attempt(const Request& request, long successes, Shortage shortage) {
  try {
    const FailingHeap heap(successes, shortage);
    if (!request()) return Outcome::wrong;
    return heap.has_failed() ? Outcome::absorbed : Outcome::undisturbed;
  } catch (const std::bad_alloc&) {
    return Outcome::refused;  // In the C++ headers, or the request itself.
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::out_of_memory) << error.what();
    return Outcome::refused;
  }
}

class HostOutOfMemory : public DeviceTest {
 protected:
  struct Accounts {
    long objects;
    std::uint64_t on_host;
    std::uint64_t on_device;
    standin::Holdings holdings;
  };

  static Accounts accounts() {
    device().synchronize();
    const standin::Holdings holdings = standin::holdings();
    return {live_objects(), Device::cpu().memory().in_use, device().memory().in_use, holdings};
  }

  void fail_each_allocation(const Request& request) const {
    ASSERT_NO_FATAL_FAILURE(fail_each_allocation(request, Shortage::passing));
    fail_each_allocation(request, Shortage::lasting);
  }

  void fail_each_allocation(const Request& request, Shortage shortage) const {
    warm_up(request);
    const std::int64_t open_files = open_file_count();  // Too slow on Windows to count each time.
    int refusals = 0;
    Outcome outcome = Outcome::refused;
    for (long successes = 0; outcome != Outcome::undisturbed; ++successes) {
      SCOPED_TRACE((shortage == Shortage::lasting ? "from allocation " : "at allocation ") +
                   std::to_string(successes));
      const Accounts before = accounts();
      outcome = attempt(request, successes, shortage);
      ASSERT_NE(outcome, Outcome::wrong);
      ASSERT_FALSE(is_capturing());
      refusals += outcome == Outcome::refused;

      ASSERT_TRUE(settles(request));
      const Accounts after = accounts();
      ASSERT_EQ(after.on_host, before.on_host);
      ASSERT_EQ(after.on_device, before.on_device);
      ASSERT_EQ(after.holdings, before.holdings);
      ASSERT_LE(after.objects, before.objects);
    }
    EXPECT_EQ(open_file_count(), open_files);
    EXPECT_GT(refusals, 10);
  }

  bool settles(const Request& request) const {
    for (int round = 0; round < rounds_to_settle_; ++round) {
      if (!request()) return false;
    }
    return true;
  }

  // Makes what is made once, the room for an error's message included.
  void warm_up(const Request& request) const {
    ASSERT_TRUE(settles(request));
    EXPECT_THROW(Device("cpu:1"), Error);
  }

  static bool is(const Tensor& tensor, std::initializer_list<float> values) {
    return std::ranges::equal(tensor.to_vector<float>(), values);
  }

  Folder folder_;
  int rounds_to_settle_ = 1;
};
TENON_TEST_ON_DEVICES(HostOutOfMemory);

TEST_P(HostOutOfMemory, InTheLoadAndRunOfAModel) {
  const std::string path = write_branching_model(folder_);
  fail_each_allocation([&] { return is(Model(path, device()).run({ones({1, 2})})[0], {-6, -6}); });
}

TEST_P(HostOutOfMemory, InAModelThatReplacesItsPlan) {
  const Message file = summing_model(2);
  ModelOptions options(device());
  options.max_plans = 1;
  rounds_to_settle_ = 5;  // Sizes get an executable only once they have recurred.
  const Model model = Model::from_bytes(file.data(), file.size(), options);
  fail_each_allocation([&] {
    return is(model.run({ones({1, 2})})[0], {2, 2}) &&
           is(model.run({full({2, 2}, 2.0)})[0], {4, 4, 4, 4});
  });
}

TEST_P(HostOutOfMemory, InTheLifeOfAGraph) {
  const Tensor x = floats({1, 2});
  fail_each_allocation([&] {
    const Tensor weight = ones({8, 2}, device()).freeze();
    Tensor y;
    const Graph graph = capture(device(), [&] { y = relu(linear(x, weight * 2) + 1).max(); });
    graph.replay();
    if (!is(y, {7})) return false;
    graph.rebind(x, x * 2);
    graph.replay();
    return is(y, {13});
  });
}

TEST_P(HostOutOfMemory, InEagerWorkOnAnotherStream) {
  fail_each_allocation([&] {
    const Tensor x = floats({1, 2});
    const StreamGuard guard{Stream(device())};
    const Tensor pinned = empty_pinned({2}, DType::float32, device());
    pinned.copy_from(cumsum(x, 0), /*non_blocking=*/true);
    return is(pinned, {1, 3});
  });
}

TEST_P(HostOutOfMemory, InTheLoadAndUseOfATokenizer) {
  const std::string file = R"({"normalizer":{"type":"NFC"},"decoder":{"type":"ByteLevel"},
    "pre_tokenizer":{"type":"Split","pattern":{"Regex":"\\p{Latin}+"}},
    "model":{"merges":["a a"],)" +
                           vocab_json({"a", "aa", "."}) + "}}";
  const std::string text = std::string(301, 'a') + ".aaa";
  fail_each_allocation([&] {
    const Tokenizer tokenizer = Tokenizer::from_json(file);
    const std::vector<std::int64_t> ids = tokenizer.encode(text);
    return ids.size() == 154 && StreamDecoder(tokenizer).push(ids) == text;
  });
}

TEST_P(HostOutOfMemory, InSavingAndLoadingTensors) {
  const Tensor x = floats({1, 2});
  const std::string npy = folder_.path("x.npy");
  const std::string safetensors = folder_.path("x.safetensors");
  fail_each_allocation([&] {
    save_npy(npy, x);
    save_safetensors(safetensors, {{"a", load_tensor(npy)}, {"b", x}});
    return is(load_safetensors(safetensors).at("a"), {1, 2});
  });
  EXPECT_EQ(folder_.list(), (Names{"x.npy", "x.safetensors"}));
}

// The exit statuses of a process that passes.
constexpr int kDisturbed = 10;
constexpr int kUndisturbed = 11;

[[noreturn]] void start_and_exit(long successes) {
  const Request request = [] {
    set_num_threads(3);
    return (ones({1 << 18}) + rand({}) * 0).sum().item<int>() == 1 << 18;
  };
  const Outcome outcome = attempt(request, successes, Shortage::passing);
  if (outcome == Outcome::wrong || !request() || testing::Test::HasFailure()) {
    std::_Exit(EXIT_FAILURE);
  }
  std::_Exit(outcome == Outcome::undisturbed ? kUndisturbed : kDisturbed);
}

// Each attempt is the first work of a new process, and so also starts the pool.
TEST(HostOutOfMemoryAtTheStart, LeavesTheLibraryUsable) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  bool has_finished = false;
  const auto passes = [&](int status) {
    has_finished = testing::ExitedWithCode(kUndisturbed)(status);
    return has_finished || testing::ExitedWithCode(kDisturbed)(status);
  };
  for (long successes = 0; !has_finished; ++successes) {
    ASSERT_EXIT(start_and_exit(successes), passes, "") << "at allocation " << successes;
  }
}

}  // namespace
}  // namespace tenon::test
