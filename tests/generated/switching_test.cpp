// When kernels are compiled, how work moves over to them, and what that must not disturb.
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "tests/formats/onnx_writer.hpp"
#include "tests/generated/driver_spy.hpp"
#include "tests/generated/fixture.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/driver.hpp"

namespace tenon::test {
namespace {

constexpr unsigned kBlockingStream = 0;
constexpr unsigned kNonBlockingStream = 1;

// Whether `step` returns true within a minute.
bool eventually(const std::function<bool()>& step) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (std::chrono::steady_clock::now() < deadline) {
    if (step()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

Tensor grown(const Tensor& x) {
  return while_loop([](const Tensor& y) { return y.max() < 100; },
                    [](const Tensor& y) { return y * y + 1; }, x);
}

class Switching : public GeneratedTest {
 protected:
  // The driver's own cache would make a compilation too quick to overlap anything.
  static void SetUpTestSuite() { setenv("CUDA_CACHE_DISABLE", "1", 1); }
  static void TearDownTestSuite() { unsetenv("CUDA_CACHE_DISABLE"); }

  static void start_compilations(const Tensor& x) {
    for (int turn = 0; turn < 3; ++turn) {
      for (const auto function : {TENON_FN_LGAMMA, TENON_FN_DIGAMMA, TENON_FN_TAN, TENON_FN_MISH}) {
        detail::map(function, x);
      }
    }
    ASSERT_TRUE(eventually([] { return driver_calls.compilations_begun > 0; }));
  }

  // A stream of the host's own, which it has begun to capture.
  static void* capturing_stream(unsigned flags) {
    constexpr int kGlobalMode = 0;  // The strictest, which watches every thread.
    void* context = nullptr;
    void* stream = nullptr;
    call_driver("cuDevicePrimaryCtxRetain", &context, 0);
    call_driver("cuCtxSetCurrent", context);
    call_driver("cuStreamCreate", &stream, flags);
    call_driver("cuStreamBeginCapture_v2", stream, kGlobalMode);
    return stream;
  }

  static void expect_valid_capture(void* stream) {
    void* graph = nullptr;
    call_driver("cuStreamEndCapture", stream, &graph);
    EXPECT_NE(graph, nullptr);
  }
};
TENON_TEST_ON_DEVICES(Switching);

TEST_P(Switching, EagerCallsMoveOverOnceTheyRecurAndNewSizesFollow) {
  with_jit("background", [&] {
    const Tensor x = input({300, 256});
    const Tensor once = exp(x);
    const Tensor first = x * 3;
    EXPECT_TRUE(eventually([&] { return is_close(x * 3, first) && driver_calls.launches > 0; }));
    EXPECT_EQ(driver_calls.compilations_begun, 1);

    const Tensor other = input({777, 120});
    const int launches = driver_calls.launches;
    EXPECT_TRUE(is_close((other * 5).cpu(), other.cpu() * 5));
    EXPECT_EQ(driver_calls.launches, launches + 1);
  });
}

// The result is cleared first, so a replay that leaves it alone fails.
testing::AssertionResult replay_gives(const Graph& graph, const Tensor& result,
                                      const Tensor& wanted) {
  result.copy_from(zeros(result.shape()));
  graph.replay();
  return is_close(result.cpu(), wanted);
}

TEST_P(Switching, AGraphTakesItsKernelsByItselfAndKeepsThemWhenRebound) {
  with_jit("background", [&] {
    const Tensor x = input({300, 256});
    Tensor y;
    const Graph graph = capture(device(), [&] { y = (softmax(x * x + 1) * x).sum({1}); });
    graph.replay();
    const Tensor first = y.cpu();
    const auto gives_the_same = [&] { return replay_gives(graph, y, first); };
    EXPECT_TRUE(eventually([&] {
      EXPECT_TRUE(gives_the_same());
      return driver_calls.node_updates == 2;
    }));
    EXPECT_TRUE(gives_the_same());

    graph.rebind(x, x.cpu().to(device()));
    x.copy_from(zeros(x.shape()));
    EXPECT_TRUE(gives_the_same());
    EXPECT_EQ(driver_calls.launches, 2);
  });
}

TEST_P(Switching, SoDoTheBodiesOfLoops) {
  with_jit("background", [&] {
    const Tensor x = input({300, 256});
    Tensor y;
    const Graph graph = capture(device(), [&] { y = grown(x); });
    graph.replay();
    const Tensor first = y.cpu();
    const auto gives_the_same = [&] { return replay_gives(graph, y, first); };
    EXPECT_TRUE(eventually([&] {
      EXPECT_TRUE(gives_the_same());
      return driver_calls.launches > 0;
    }));
    EXPECT_TRUE(gives_the_same());
    EXPECT_TRUE(is_close(first, grown(x.cpu()), 1e-6));
  });
}

TEST_P(Switching, AModelAtEverNewSizesMovesOverToo) {
  with_jit("background", [&] {
    const Message file = model_file({{port("x", DType::float32, {"rows", "64"})},
                                     {untyped("y")},
                                     {node("Exp", {"x"}, {"a"}), node("Softmax", {"a"}, {"b"}),
                                      node("Tanh", {"b"}, {"c"}), node("Softmax", {"c"}, {"y"})}});
    const Model model = Model::from_bytes(file.data(), file.size(), device());
    std::int64_t rows = 600;
    EXPECT_TRUE(eventually([&] {
      const Tensor x = randn({++rows, 64});
      EXPECT_TRUE(is_close(model.run({x}).front().cpu(), softmax(tanh(softmax(exp(x)))), 1e-5));
      return rows > 620 && driver_calls.node_updates >= 2;
    }));
  });
}

TEST_P(Switching, PrecompiledKernelsServeWhereCompilingIsForbidden) {
  setenv("CUDA_DISABLE_PTX_JIT", "1", 1);
  with_jit("background", [&] {
    static std::string log;
    set_log_callback([](LogLevel, const char* text) { log += text; }, LogLevel::warning);
    const Tensor x = input({300, 256});
    start_compilations(x);
    for (int turn = 0; turn < 200; ++turn) {
      EXPECT_TRUE(is_close((x * 3).cpu(), x.cpu() * 3));
    }
    EXPECT_TRUE(mentions(log, {"slower kernels", "CUDA_DISABLE_PTX_JIT"}));
    EXPECT_EQ(driver_calls.kernels_compiled, 0);
  });
  with_jit("wait", [&] {
    EXPECT_TRUE(fails([&] { input({8}) * 3; }, ErrorCode::unavailable,
                      {"generated kernel", "CUDA_DISABLE_PTX_JIT"}));
  });
  unsetenv("CUDA_DISABLE_PTX_JIT");
}

TEST_P(Switching, CompilingLeavesTheHostsCaptureValid) {
  for (const unsigned flags : {kBlockingStream, kNonBlockingStream}) {
    with_jit("background", [&] {
      const Tensor x = input({300, 256}, DType::float64);
      void* const stream = capturing_stream(flags);
      start_compilations(x);
      EXPECT_TRUE(eventually([] { return driver_calls.kernels_compiled == 4; }));
      expect_valid_capture(stream);
    });
  }
}

TEST_P(Switching, TheHostsCaptureGetsGeneratedKernelsAtOnce) {
  with_jit("background", [&] {
    const Tensor x = input({300, 256});
    Tensor y;
    const Graph graph = capture(device(), [&] { y = softmax(x * x + 1) * x; });
    device().synchronize();
    void* const stream = capturing_stream(kBlockingStream);
    {
      const StreamGuard guard(Stream::borrow(device(), stream));
      graph.replay();
    }
    EXPECT_EQ(driver_calls.launches, 2);
    expect_valid_capture(stream);
  });
}

TEST_P(Switching, AProgramMayResetTheGpuInTheMiddleOfACompilation) {
  for (const int milliseconds : {0, 10, 40}) {
    with_jit("background", [&] {
      const Tensor x = input({300, 256}, DType::float64);
      start_compilations(x);
      device().synchronize();
      std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
      call_driver("cuDevicePrimaryCtxReset_v2", 0);
      EXPECT_TRUE(fails([&] { (x * 3).cpu(); }, ErrorCode::device, {"reset the GPU"}));
    });
  }
}

TEST_P(Switching, AProcessMayForkAndExitInTheMiddleOfACompilation) {
  for (const int milliseconds : {0, 5, 20}) {
    with_jit("background", [&] {
      start_compilations(input({300, 256}, DType::float64));
      if (milliseconds == 5) {
        EXPECT_TRUE(passes_after_fork([] {}));
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    });
  }
}

}  // namespace
}  // namespace tenon::test
