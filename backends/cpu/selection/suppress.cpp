// Greedy non-maximum suppression, one group to a thread. Each box in turn is compared with those
// that its group has kept, a vector of them at a time.
#include <algorithm>
#include <cstdint>
#include <limits>

#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/runtime/scratch.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"
#include "backends/cpu/vector/routines.hpp"

namespace tenon::cpu {
namespace {

class Suppress {
 public:
  explicit Suppress(const tenon_node& node)
      : boxes_(data_of<const float>(node.inputs[0])),
        groups_(data_of<const std::int64_t>(node.inputs[1])),
        picks_(data_of<std::int64_t>(node.outputs[0])),
        box_count_(node.inputs[0].shape[0]),
        most_picks_(node.outputs[0].shape[1]),
        max_overlap_(static_cast<float>(node.params.suppress->max_overlap)),
        pitch_(whole_lines<float>(most_picks_)),
        tasks_(node.outputs[0].shape[0], box_count_ * most_picks_ / kTaskCost),
        scratch_(BoxList::kRows * pitch_, tasks_.parts()),
        workspace_(node.workspace) {}

  std::uint64_t workspace_bytes() const { return scratch_.bytes(); }

  void run() const {
    parallel_for(tasks_.parts(), scratch_.lanes(), [this](std::int64_t task, int lane) {
      for (std::int64_t group = tasks_.begin(task); group < tasks_.end(task); ++group) {
        run_group(group, scratch_.of(lane, workspace_));
      }
    });
  }

 private:
  static constexpr int kCoordinates = 4;

  void run_group(std::int64_t group, float* rows) const {
    const auto [first, last] = std::equal_range(groups_, groups_ + box_count_, group);
    std::int64_t* const picks = picks_ + group * most_picks_;
    BoxList kept{rows, pitch_, 0};
    for (std::int64_t i = first - groups_; i < last - groups_ && kept.count < most_picks_; ++i) {
      const float* const box = boxes_ + i * kCoordinates;
      if (instruction_set().overlaps_any(box, kept, max_overlap_)) continue;
      picks[kept.count] = i;
      append(box, rows + kept.count, kept.count % whole_lines<float>(1) == 0);
      ++kept.count;
    }
    std::fill(picks + kept.count, picks + most_picks_, -1);
  }

  // A new cache line is first filled with NaN, which overlaps nothing.
  void append(const float* box, float* column, bool starts_line) const {
    for (int row = 0; row < BoxList::kRows && starts_line; ++row) {
      std::fill_n(column + row * pitch_, whole_lines<float>(1),
                  std::numeric_limits<float>::quiet_NaN());
    }
    for (int row = 0; row < kCoordinates; ++row) {
      column[row * pitch_] = box[row];
    }
    column[BoxList::kAreas * pitch_] = (box[2] - box[0]) * (box[3] - box[1]);
  }

  const float* boxes_;
  const std::int64_t* groups_;
  std::int64_t* picks_;
  std::int64_t box_count_;
  std::int64_t most_picks_;
  float max_overlap_;
  std::int64_t pitch_;
  Split tasks_;
  Scratch<float> scratch_;
  void* workspace_;
};

bool accept_suppress(const tenon_node& node, tenon_needs& needs) {
  backend::want_row_major(node.inputs[0], needs.inputs[0]);
  backend::want_row_major(node.inputs[1], needs.inputs[1]);
  backend::want_row_major(node.outputs[0], needs.outputs[0]);
  return true;
}

}  // namespace

const Family kSuppress = {accept_suppress, always<Suppress>};

}  // namespace tenon::cpu
