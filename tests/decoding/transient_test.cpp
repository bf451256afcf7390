// A transient executable takes one list of nodes after another, and may become a lasting one.
#include <vector>

#include "tests/internal/internal.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/devices.hpp"

namespace tenon::test {
namespace {

class Transient : public DeviceTest {};
TENON_TEST_ON_DEVICES(Transient);

TEST_P(Transient, RunsEachListInTurnWithoutWaiting) {
  const Tensor weight = (input({96, 96}) / 8).freeze();
  const auto layers = [&](Tensor x, int count) {
    for (int layer = 0; layer < count; ++layer) {
      x = softmax(matmul(x, weight), -1) + x;
    }
    return x;
  };
  struct Run {
    Tensor x, y;
    int layers;
    std::shared_ptr<core::Plan> plan;
  };
  std::vector<Run> runs;
  for (const int rows : {1, 300, 7, 64, 64, 2, 900}) {
    Run run{input({rows, 96}), zeros({rows, 96}, device()), 1 + rows % 5};
    run.plan = internal::plan(device(), [&] { run.y += layers(run.x, run.layers); });
    runs.push_back(run);
  }

  const auto executable = internal::executable(device());
  for (std::size_t i = 0; i < runs.size(); ++i) {
    internal::load(*executable, *runs[i].plan, /*is_transient=*/i != 3 && i != 4);
    internal::launch(*executable, device());
    internal::launch(*executable, device());
  }
  for (const Run& run : runs) {
    EXPECT_TRUE(is_close(run.y, layers(run.x, run.layers) * 2, 1e-5)) << run.x.size(0);
  }
}

// The GPU comes to rewrite graphs for lists that are alike, while earlier launches still run. The
// rows reach several kernels for each product, with and without clusters.
TEST_P(Transient, RunsManyAlikeListsWithoutWaiting) {
  constexpr int kLayers = 9;
  constexpr int kRounds = 8;
  const Tensor widen = (input({64, 1024}) / 8).to(DType::float16).freeze();
  const Tensor narrow = (input({1024, 64}) / 8).to(DType::float16).freeze();
  struct Run {
    Tensor y;
    std::shared_ptr<core::Plan> plan;
  };
  std::vector<Run> runs;
  std::vector<Tensor> wanted;
  const auto executable = internal::executable(device());
  for (const int rows : {3, 40, 9, 150, 41}) {
    const Tensor x = input({rows, 64}, DType::float16);
    Run run{zeros({rows, 64}, device())};
    run.plan = internal::plan(device(), [&] {
      Tensor h = x;
      for (int layer = 0; layer < kLayers; ++layer) {
        h = layer_norm(matmul(matmul(h, widen), narrow), {64});
      }
      run.y += h.to(DType::float32);
    });
    internal::load(*executable, *run.plan, /*is_transient=*/false);
    internal::launch(*executable, device());
    wanted.push_back(run.y * (1 + 2 * kRounds));
    runs.push_back(run);
  }

  for (int round = 0; round < kRounds; ++round) {
    for (const Run& run : runs) {
      internal::load(*executable, *run.plan, /*is_transient=*/true);
      internal::launch(*executable, device());
      internal::launch(*executable, device());
    }
  }
  for (std::size_t i = 0; i < runs.size(); ++i) {
    EXPECT_TRUE(is_close(runs[i].y, wanted[i], 1e-6)) << runs[i].y.size(0);
  }
}

TEST_P(Transient, ReportsAnIndexOutOfRangeToTheStreamOfEachLaunch) {
  const Tensor table = input({4, 64});
  const Tensor index = full({1}, 4, {DType::int64, device()});
  const Tensor row = zeros({1, 64}, device());
  const auto plan = internal::plan(
      device(), [&] { row.copy_from(softmax(cumsum(softmax(index_select(table, 0, index)), 1))); });
  device().synchronize();
  const auto executable = internal::executable(device());
  internal::load(*executable, *plan, /*is_transient=*/true);
  const Stream streams[] = {Stream(device()), Stream(device())};
  for (int launch = 0; launch < 10; ++launch) {
    const Stream& stream = streams[launch % 2];
    const StreamGuard guard(stream);
    const auto run = [&] {
      internal::launch(*executable, device());
      stream.synchronize();
    };
    EXPECT_TRUE(fails(run, ErrorCode::out_of_range, {"index 4"})) << launch;
  }
}

}  // namespace
}  // namespace tenon::test
