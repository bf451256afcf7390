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

TEST_P(Transient, ReportsAnIndexOutOfRange) {
  const Tensor table = input({4, 8});
  const Tensor index = full({1}, 4, {DType::int64, device()});
  const Tensor row = zeros({1, 8}, device());
  const auto plan = internal::plan(device(), [&] { row.copy_from(index_select(table, 0, index)); });
  const auto executable = internal::executable(device());
  internal::load(*executable, *plan, /*is_transient=*/true);
  const auto run = [&] {
    internal::launch(*executable, device());
    device().synchronize();
  };
  EXPECT_TRUE(fails(run, ErrorCode::out_of_range, {"index 4"}));
}

}  // namespace
}  // namespace tenon::test
