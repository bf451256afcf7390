// Cuts the result of a quantised product into macro-tiles, and shares them among the threads. No
// sum is ever divided, so the cut has no effect on any bit.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/quantized/routines.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"

namespace tenon::cpu {

struct ProductSize {
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;  // Of one group.
  std::int64_t groups = 1;

  // The most tasks that each repay a hand-over to another thread. A few rows cost as much as a
  // strip, since they wait for the weights.
  std::int64_t most_tasks() const {
    constexpr double kMultipliesPerTask = 16 * kTaskCost;
    constexpr std::int64_t kEpilogueDepth = 32;
    const double multiplies = static_cast<double>(round_up(rows, kStripRows)) * groups *
                              round_up(columns, kLineColumns) * (depth + kEpilogueDepth);
    return static_cast<std::int64_t>(
        std::clamp<double>(multiplies / kMultipliesPerTask, 1, INT_MAX));
  }
};

struct MacroTile {
  std::int64_t group;
  std::int64_t first_row;
  std::int64_t first_column;  // Within the group, and a multiple of kLineColumns.
  int rows;
  int columns;

  int panels() const { return static_cast<int>(ceil_div(columns, kLineColumns)); }
};

// Calls body(tile, lane), with lanes below `lanes`.
template <class Body>
void for_each_macro_tile(const ProductSize& size, int lanes, const Body& body) {
  constexpr std::int64_t kTasksPerThread = 6;
  const std::int64_t threads = std::min<std::int64_t>({thread_count(), lanes, size.most_tasks()});
  const std::int64_t wanted =
      threads == 1 ? 1 : std::min(threads * kTasksPerThread, size.most_tasks());
  Split rows = Split::at_most(size.rows, kMacroRows, kStripRows);
  Split columns = Split::at_most(size.columns, kMacroColumns, kLineColumns);
  const auto parts_beside = [&](const Split& other) {
    return ceil_div(wanted, size.groups * other.parts());
  };
  columns = Split(size.columns, std::max(columns.parts(), parts_beside(rows)), kLineColumns);
  rows = Split(size.rows, std::max(rows.parts(), parts_beside(columns)), kStripRows);

  // Threads divide the larger factor between them, and each reads all of the smaller.
  const bool shares_rows = size.rows > size.columns * size.groups;
  const std::int64_t across = size.groups * columns.parts();
  parallel_for(rows.parts() * across, static_cast<int>(threads), [&](std::int64_t task, int lane) {
    const std::int64_t row = shares_rows ? task / across : task % rows.parts();
    const std::int64_t position = shares_rows ? task % across : task / rows.parts();
    const std::int64_t column = position % columns.parts();
    body(MacroTile{position / columns.parts(), rows.begin(row), columns.begin(column),
                   static_cast<int>(rows.size(row)), static_cast<int>(columns.size(column))},
         lane);
  });
}

// Applies the activations that the routines leave undone, to rows that they have just stored.
inline void finish_activation(const Destination<float>& to, const MacroTile& tile) {
  const tenon_activation activation = to.epilogue.activation;
  if (activation == TENON_ACTIVATION_NONE || activation == TENON_ACTIVATION_RELU ||
      activation == TENON_ACTIVATION_CLAMP) {
    return;
  }
  const auto activate = routines<float>().activate;
  for (int row = 0; row < tile.rows; ++row) {
    activate(to.epilogue, to.y + row * to.pitch, tile.columns);
  }
}

}  // namespace tenon::cpu
