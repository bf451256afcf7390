// The geometry of views: which elements of a storage they reach, and in what order.
#pragma once

#include <optional>

#include "core/tensor/tensor.hpp"

namespace tenon::core {

// The bytes of a storage from a view's lowest element to the end of its highest.
struct ByteRange {
  Size begin = 0;
  Size end = 0;

  bool overlaps(const ByteRange& other) const { return begin < other.end && other.begin < end; }
  bool contains(const ByteRange& other) const { return begin <= other.begin && other.end <= end; }
};

ByteRange byte_range(const Tensor& view);

// Whether two lists of strides agree wherever `shape` has more than one position.
bool same_strides(const Shape& shape, const Shape& a, const Shape& b);

// The same elements of the same storage, in the same order.
bool same_view(const Tensor& a, const Tensor& b);

// Row-major without gaps.
bool is_contiguous(const Tensor& view);

// Without gaps or repeats, in any order of dimensions.
bool is_dense(const Tensor& view);

// Dense, and all of its storage. Never true of a view that grows within a storage that does not.
bool covers_storage(const Tensor& view);

// Whether a stride is negative, as only those of a flip are.
bool runs_backwards(const Tensor& view);

// False only if no element of `view` can be reached twice.
bool may_overlap_itself(const Tensor& view);

// False only if no element belongs to both, even where two storages share borrowed memory.
bool may_overlap(const Tensor& a, const Tensor& b);

// The dimensions by falling stride.
Dims dims_by_stride(const Tensor& view);

// The same elements in the same row-major order under another shape, if strides can express it.
std::optional<Tensor> try_view(const Tensor& view, const Shape& shape);

// `view` with each broadcast dimension cut down to one position.
Tensor without_repeats(Tensor view);

}  // namespace tenon::core
