// A large reduction of dense floats that includes their outermost dimension. It first goes down the
// columns of the matrix that has that dimension for its rows, and then reduces the few rows of
// totals as it would have the whole.
//
// Memory is fastest for rows that fill whole blocks and start on cache lines. So several rows are
// joined into one, whose totals read as several again.
#pragma once

#include <optional>

#include "backends/cuda_plugin/kernels/reduce/pass.hpp"

namespace tenon::cuda {

class ColumnsFirst {
 public:
  // Empty if the reduction is best left to the single pass `whole`.
  static std::optional<ColumnsFirst> in_place_of(const GpuInfo& gpu, const Pass& whole,
                                                 tenon_dtype dtype);

  std::int64_t workspace_bytes() const;
  void add(const Elements& x, const Elements& y, void* workspace, CommandList& commands) const;

 private:
  ColumnsFirst(const GpuInfo& gpu, const Pass& whole);

  int count_to_join() const;
  Elements from_row(const Elements& matrix, std::int64_t row) const;
  Pass down_columns(std::int64_t rows, std::int64_t width) const;
  Pass main_pass() const { return down_columns(rows_ / joined_, joined_ * width_); }
  Pass leftover_pass() const { return down_columns(rows_ % joined_, width_); }
  Pass last_pass() const;

  // These two count rows of partial totals.
  std::int64_t main_totals() const { return main_pass().parts() * joined_; }
  std::int64_t all_totals() const;

  std::int64_t totals_bytes() const;

  GpuInfo gpu_;
  Pass whole_;
  std::int64_t rows_, width_;
  int joined_;
};

}  // namespace tenon::cuda
