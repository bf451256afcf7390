#include "backends/cuda_plugin/kernels/fusion.hpp"

#include <algorithm>
#include <functional>

namespace tenon::cuda {
namespace {

bool overlaps_any(const Extent& extent, std::span<const Extent> others) {
  return std::ranges::any_of(others, [&](const Extent& other) { return extent.overlaps(other); });
}

}  // namespace

Extent::Extent(const tenon_operand& operand) {
  if (!is_present(operand)) return;
  std::int64_t first = 0;
  std::int64_t last = 0;
  for (int d = 0; d < operand.rank; ++d) {
    const std::int64_t reach = (operand.shape[d] - 1) * stride_of(operand, d);
    (reach < 0 ? first : last) += reach;
  }
  begin = static_cast<const char*>(operand.data) + first * size_of(operand.dtype);
  end = static_cast<const char*>(operand.data) + (last + 1) * size_of(operand.dtype);
}

bool Extent::overlaps(const Extent& other) const {
  return std::less()(begin, other.end) && std::less()(other.begin, end);
}

bool Extent::contains(const Extent& other) const {
  return !std::less()(other.begin, begin) && !std::less()(end, other.end);
}

bool Accesses::touch(const Extent& extent) const {
  return overlaps_any(extent, reads_) || overlaps_any(extent, writes_);
}

bool Accesses::race() const {
  for (std::size_t i = 0; i < writes_.size(); ++i) {
    if (overlaps_any(writes_[i], reads_)) return true;
    if (overlaps_any(writes_[i], std::span(writes_).first(i))) return true;
  }
  return false;
}

std::optional<PitchedRows> as_rows(const tenon_operand& operand, tenon_dtype dtype,
                                   std::int64_t rows, std::int64_t columns) {
  if (operand.dtype != dtype || element_count(operand) != rows * columns) return {};
  const Dimensions<1> merged = merge_dimensions({&operand}, 0, operand.rank);
  const int last = merged.rank - 1;
  if (merged.rank > 2 || merged.strides[0][last] != 1) return {};
  if (merged.rank == 2 && merged.shape[last] != columns) return {};
  const std::int64_t pitch = merged.rank == 2 ? merged.strides[0][0] : columns;
  return PitchedRows{static_cast<char*>(operand.data), rows == 1 ? 0 : pitch * size_of(dtype)};
}

}  // namespace tenon::cuda
