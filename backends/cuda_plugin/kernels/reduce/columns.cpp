#include "backends/cuda_plugin/kernels/reduce/columns.hpp"

#include <bit>

namespace tenon::cuda {
namespace {

constexpr std::int64_t kLeastElements = 1 << 25;  // Fewer would not pay for the further kernels.
constexpr int kLeastRows = 16;
constexpr int kLeastJoinedRows = 256;

// The offset from the first element to the last.
template <int N>
std::int64_t reach(const Dimensions<N>& dimensions) {
  std::int64_t sum = 0;
  for (int d = 0; d < dimensions.rank; ++d) {
    sum += (dimensions.shape[d] - 1) * dimensions.strides[0][d];
  }
  return sum;
}

bool is_fast_width(std::int64_t width) {
  constexpr int kElementsPerLine = 64;
  constexpr double kLeastShareOfThreads = 0.95;
  const std::int64_t quads = width / kQuad;
  const std::int64_t threads =
      quads < kBlockSize ? std::bit_ceil<unsigned>(quads) : round_up(quads, kBlockSize);
  return width % kElementsPerLine == 0 && quads >= kLeastShareOfThreads * threads;
}

}  // namespace

std::optional<ColumnsFirst> ColumnsFirst::in_place_of(const GpuInfo& gpu, const Pass& whole,
                                                      tenon_dtype dtype) {
  const Dimensions<1>& reduced = whole.reduced();
  const std::int64_t rows = reduced.shape[0];
  const std::int64_t width = reduced.strides[0][0];
  const std::int64_t count = whole.kept().count * reduced.count;
  const bool is_dense_matrix =
      width > 1 && count == rows * width && reach(whole.kept()) + reach(reduced) == count - 1;
  if (total_type(dtype) != TENON_FLOAT32 || finds_positions(whole.combiner()) || !is_dense_matrix ||
      count < kLeastElements || rows < kLeastRows) {
    return std::nullopt;
  }
  const ColumnsFirst columns(gpu, whole);
  return columns.joined_ > 1 || reduced.rank > 1 ? std::optional(columns) : std::nullopt;
}

ColumnsFirst::ColumnsFirst(const GpuInfo& gpu, const Pass& whole)
    : gpu_(gpu),
      whole_(whole),
      rows_(whole.reduced().shape[0]),
      width_(whole.reduced().strides[0][0]),
      joined_(count_to_join()) {}

int ColumnsFirst::count_to_join() const {
  int joined = 1;
  while (!is_fast_width(joined * width_) && rows_ / (2 * joined) >= kLeastJoinedRows) {
    joined *= 2;
  }
  return joined;
}

Elements ColumnsFirst::from_row(const Elements& matrix, std::int64_t row) const {
  return {static_cast<char*>(matrix.data) + row * width_ * size_of(matrix.dtype), matrix.dtype};
}

Pass ColumnsFirst::down_columns(std::int64_t rows, std::int64_t width) const {
  return {gpu_, whole_.combiner(), {1, width, {width}, {{1}, {1}}}, {1, rows, {rows}, {{width}}}};
}

Pass ColumnsFirst::last_pass() const {
  Dimensions<1> reduced = whole_.reduced();
  reduced.shape[0] = all_totals();
  reduced.count = reduced.count / rows_ * all_totals();
  return {gpu_, whole_.combiner(), whole_.kept(), reduced};
}

std::int64_t ColumnsFirst::all_totals() const {
  return main_totals() + (rows_ % joined_ == 0 ? 0 : leftover_pass().parts());
}

std::int64_t ColumnsFirst::totals_bytes() const {
  return round_up(all_totals() * width_ * size_of(TENON_FLOAT32), kChunkBytes);
}

std::int64_t ColumnsFirst::workspace_bytes() const {
  return totals_bytes() + last_pass().workspace_bytes();
}

void ColumnsFirst::add(const Elements& x, const Elements& y, void* workspace,
                       CommandList& commands) const {
  const Elements totals{workspace, TENON_FLOAT32};
  main_pass().add_parts(x, totals, commands);
  if (const std::int64_t left_over = rows_ % joined_; left_over > 0) {
    leftover_pass().add_parts(from_row(x, rows_ - left_over), from_row(totals, main_totals()),
                              commands);
  }
  last_pass().add_all(totals, y, whole_.reduced().count,
                      static_cast<char*>(workspace) + totals_bytes(), commands);
}

}  // namespace tenon::cuda
