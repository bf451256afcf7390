// Reading and writing at positions that tensors give. Negative indices count from the end.
#pragma once

#include "core/ops/elementwise.hpp"

namespace tenon::core {

// result[i, j] = x[i, indices[i, j]] for dim 1.
Tensor gather(const Tensor& x, int64_t dim, const Tensor& indices);

// The shape of `indices`, of any rank, takes the place of `dim`.
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& indices);

// In place: combines target[i, indices[i, j]] with updates[i, j] for dim 1.
void scatter(const Tensor& target, int64_t dim, const Tensor& indices, const Argument& updates,
             tenon_combiner combiner);

// The same for whole slices: target[:, indices[j]] with updates[:, j].
void index_scatter(const Tensor& target, int64_t dim, const Tensor& indices,
                   const Argument& updates, tenon_combiner combiner);

// In place: copies x to the positions of `target` from `start` on along `axis`. `start` is an int64
// scalar on the device. If x does not fit there, nothing is written and the index is out of range.
void append_at(const Tensor& target, int axis, const Tensor& start, const Tensor& x);

Tensor tril(const Tensor& x, Size diagonal);
Tensor triu(const Tensor& x, Size diagonal);

}  // namespace tenon::core
