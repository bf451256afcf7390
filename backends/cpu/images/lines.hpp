// Images as lines, in either layout, and how threads share them out.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "backends/common/operands.hpp"
#include "backends/cpu/images/routines.hpp"
#include "backends/cpu/kernels/matrix.hpp"
#include "backends/cpu/runtime/scratch.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {

// How the lines of an operand lie, whose last dimension is the width.
struct LineLayout {
  LineLayout(const tenon_operand& image, int channel_dimension)
      : width(image.shape[image.rank - 1]),
        channels(image.shape[channel_dimension]),
        channel_stride(image.strides[channel_dimension]),
        is_interleaved(channels > 1 && channel_stride == 1),
        pitch(is_interleaved ? image.strides[image.rank - 1] : channel_stride) {}

  // Some channels of the row that starts at `row`.
  template <class T>
  Line<T> line(T* row, std::int64_t first_channel, std::int64_t count) const {
    return {row + first_channel * channel_stride, width, count, is_interleaved, pitch};
  }

  std::int64_t width;
  std::int64_t channels;
  std::int64_t channel_stride;
  bool is_interleaved;
  std::int64_t pitch;
};

// Asks for a unit stride along either the channels or the width.
inline void want_lines(const tenon_operand& image, int channel_dimension,
                       tenon_operand_needs& needs) {
  if (!LineLayout(image, channel_dimension).is_interleaved) {
    backend::want_unit_inner_stride(image, needs);
  }
}

// The channels that a line holds. A few planes together spread the cost of setting up a short one.
inline Split split_channels(const LineLayout& x, const LineLayout& y) {
  constexpr std::int64_t kLineElements = 2048;
  constexpr std::int64_t kMostPlanes = 16;
  if (x.is_interleaved || y.is_interleaved) return {x.channels, 1};
  const std::int64_t planes = kLineElements / std::max(x.width, y.width);
  return Split::at_most(x.channels, std::clamp<std::int64_t>(planes, 1, kMostPlanes));
}

// Folds whole lines that lie alike, at the taps' offsets from x.
template <class From, class T>
void fold_lines(FoldRoutine<From, T> routine, const Line<const From>& x,
                std::span<const Tap<T>> taps, T start, const Line<T>& y) {
  if (x.is_dense() && y.is_dense()) {
    routine({x.data, y.data, taps, start, x.runs() * x.length()});
  } else {
    routine({x.data, y.data, taps, start, x.length(), x.runs(), x.pitch, y.pitch});
  }
}

// Fills `to`, in either layout, from every `step`th pixel of `from`.
template <class T>
void copy_line(const Line<const T>& from, const Line<T>& to, std::int64_t step = 1) {
  constexpr std::int64_t kShortRun = 8;
  Matrix<const T> source{from.data, step * from.pixel_stride(), from.channel_stride()};
  if (!to.is_interleaved) source = source.transposed();
  if (source.column_stride != 1 || to.length() < kShortRun) {
    return copy_matrix<T>(source, {to.data, to.pitch, 1}, to.runs(), to.length());
  }
  const bool is_one_run = source.row_stride == to.length() && to.is_dense();
  for (std::int64_t run = 0; run < (is_one_run ? 1 : to.runs()); ++run) {
    std::copy_n(source.at(run, 0), to.length() * (is_one_run ? to.runs() : 1),
                to.data + run * to.pitch);
  }
}

// Items of work, and a list of taps and some values for each thread that takes any.
template <class T>
class TapWork {
 public:
  TapWork(std::int64_t items, std::int64_t taps, std::int64_t values, void* workspace)
      : items_(items), taps_(taps, items), values_(values, items), workspace_(workspace) {}

  std::uint64_t workspace_bytes() const { return taps_.bytes() + values_.bytes(); }

  // Calls body(begin, end, taps, values) on ranges that cover the items.
  template <class Body>
  void share_out(std::int64_t item_cost, const Body& body) const {
    constexpr std::int64_t kTasksPerThread = 16;
    const std::int64_t items_per_task = ceil_div(kTaskCost, item_cost);
    const Split tasks(items_, std::min(items_ / items_per_task, thread_count() * kTasksPerThread));
    parallel_for(tasks.parts(), taps_.lanes(), [&](std::int64_t task, int lane) {
      body(tasks.begin(task), tasks.end(task), taps_.of(lane, workspace_),
           values_.of(lane, static_cast<char*>(workspace_) + taps_.bytes()));
    });
  }

 private:
  std::int64_t items_;
  Scratch<Tap<T>> taps_;
  Scratch<T> values_;
  void* workspace_;
};

}  // namespace tenon::cpu
