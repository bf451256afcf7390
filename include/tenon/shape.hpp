// Rearranging, joining and indexing. The views are also methods of Tensor.
#pragma once

#include <tenon/c/shape.h>
#include <tenon/factories.hpp>
#include <tenon/tensor.hpp>

#include <cstdint>
#include <vector>

namespace tenon {
namespace detail {

inline std::vector<const tenon_tensor*> handles(const std::vector<Tensor>& tensors) {
  std::vector<const tenon_tensor*> result;
  result.reserve(tensors.size());
  for (const Tensor& tensor : tensors)
    result.push_back(tensor.handle());
  return result;
}

}  // namespace detail

inline Tensor reshape(const Tensor& x, const Shape& shape) {
  return x.reshape(shape);
}
inline Tensor flatten(const Tensor& x, Integer first = 0, Integer last = -1) {
  return x.flatten(first, last);
}
inline Tensor permute(const Tensor& x, const Dims& dims) {
  return x.permute(dims);
}
inline Tensor transpose(const Tensor& x, Integer dim0, Integer dim1) {
  return x.transpose(dim0, dim1);
}
inline Tensor movedim(const Tensor& x, Integer from, Integer to) {
  return x.movedim(from, to);
}
inline Tensor diagonal(const Tensor& x, Integer offset = 0, Integer dim0 = 0, Integer dim1 = 1) {
  return x.diagonal(offset, dim0, dim1);
}
inline Tensor squeeze(const Tensor& x, const Dims& dims = {}) {
  return x.squeeze(dims);
}
inline Tensor unsqueeze(const Tensor& x, Integer dim) {
  return x.unsqueeze(dim);
}
inline Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  return x.expand(shape);
}

// Views of `size` positions each; the last may be shorter.
inline std::vector<Tensor> split(const Tensor& x, Integer size, Integer dim = 0) {
  if (size <= 0) {
    throw Error(ErrorCode::invalid_argument,
                "split: the size must be positive, not " + std::to_string(size));
  }
  std::vector<Tensor> parts;
  for (std::int64_t start = 0; start < x.size(dim) || parts.empty(); start += size) {
    parts.push_back(x.slice(dim, start, start + size));
  }
  return parts;
}

// Views of these sizes, which add up to that of the dimension. As a template it loses a tie, so
// split(x, {2}) means split(x, 2).
template <class = void>
std::vector<Tensor> split(const Tensor& x, const Shape& sizes, Integer dim = 0) {
  std::vector<Tensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > x.size(dim) - start) break;
    parts.push_back(x.narrow(dim, start, size));
    start += size;
  }
  if (parts.size() != sizes.size() || start != x.size(dim)) {
    throw Error(ErrorCode::invalid_argument, "split: the sizes " + to_string(sizes) +
                                                 " do not add up to " +
                                                 std::to_string(x.size(dim)));
  }
  return parts;
}

// At most `count` views, as equal in size as split() can make them.
inline std::vector<Tensor> chunk(const Tensor& x, Integer count, Integer dim = 0) {
  if (count <= 0) {
    throw Error(ErrorCode::invalid_argument,
                "chunk: the count must be positive, not " + std::to_string(count));
  }
  return split(x, x.size(dim) == 0 ? 1 : (x.size(dim) - 1) / count + 1, dim);
}

// A view for each position of a dimension, without that dimension.
inline std::vector<Tensor> unbind(const Tensor& x, Integer dim = 0) {
  std::vector<Tensor> parts;
  for (std::int64_t index = 0; index < x.size(dim); ++index)
    parts.push_back(x.select(dim, index));
  return parts;
}

// Views of one shape, in which vector i runs along dimension i. That is PyTorch's "ij" indexing.
inline std::vector<Tensor> meshgrid(std::vector<Tensor> vectors) {
  Shape shape;
  for (const Tensor& vector : vectors)
    shape.push_back(vector.numel());
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    Shape alone(shape.size(), 1);
    alone[i] = shape[i];
    vectors[i] = vectors[i].reshape(alone).expand(shape);
  }
  return vectors;
}

inline Tensor cat(const std::vector<Tensor>& tensors, Integer dim = 0) {
  return detail::make(tenon_cat, detail::handles(tensors).data(), tensors.size(), dim);
}
inline Tensor stack(const std::vector<Tensor>& tensors, Integer dim = 0) {
  return detail::make(tenon_stack, detail::handles(tensors).data(), tensors.size(), dim);
}

inline Tensor flip(const Tensor& x, const Dims& dims) {
  return detail::make(tenon_flip, x, dims);
}
inline Tensor tile(const Tensor& x, const Dims& counts) {
  return detail::make(tenon_tile, x, counts);
}

// Repeats each position of a dimension where it stands.
inline Tensor repeat_interleave(const Tensor& x, Integer count, Integer dim) {
  const std::int64_t size = x.size(dim);
  const std::int64_t position = dim + (dim < 0 ? x.dim() : 0);
  Shape counts(x.dim() - position, 1);
  counts.front() = count;
  Shape shape = x.shape();
  const Tensor repeated = tile(x.unsqueeze(position + 1), counts);
  shape[static_cast<std::size_t>(position)] = size * count;
  return repeated.reshape(shape);
}

// Moves the elements towards the end, from where they come round to the start.
inline Tensor roll(const Tensor& x, Integer shift, Integer dim) {
  const std::int64_t start = x.size(dim) == 0 ? 0 : -(shift % x.size(dim));
  return cat({x.slice(dim, start), x.slice(dim, 0, start)}, dim);
}

// `amounts` are pairs (before, after), the last dimension's first. Negative ones crop.
inline Tensor pad(const Tensor& x, const Dims& amounts, Value value = 0) {
  return detail::make(tenon_pad, x, amounts, value);
}

enum class PadMode : tenon_pad_mode {
  reflect = TENON_PAD_REFLECT,
  replicate = TENON_PAD_REPLICATE,
  circular = TENON_PAD_CIRCULAR,
};

inline Tensor pad(const Tensor& x, const Dims& amounts, PadMode mode) {
  return detail::make(tenon_pad_from_itself, x, amounts, static_cast<tenon_pad_mode>(mode));
}

inline Tensor tril(const Tensor& x, Integer diagonal = 0) {
  return detail::make(tenon_tril, x, diagonal);
}
inline Tensor triu(const Tensor& x, Integer diagonal = 0) {
  return detail::make(tenon_triu, x, diagonal);
}

// Matrices that have the rows of `x` on a diagonal, and zeros elsewhere.
inline Tensor diag_embed(const Tensor& x, Integer offset = 0) {
  const std::int64_t size = x.size(-1) + (offset < 0 ? -offset : +offset);
  Shape shape = x.shape();
  shape.back() = size;
  shape.push_back(size);
  Tensor matrices = zeros(shape, TensorOptions::like(x));
  matrices.diagonal(offset, -2, -1).copy_from(x);
  return matrices;
}

// The matrix of a vector, or a copy of the diagonal of a matrix.
inline Tensor diag(const Tensor& x, Integer offset = 0) {
  if (x.dim() == 1) return diag_embed(x, offset);
  if (x.dim() == 2) return x.diagonal(offset).clone();
  throw Error(ErrorCode::invalid_argument,
              "diag: needs a vector or a matrix, not " + to_string(x.shape()));
}

// The shape of `indices`, of any rank, takes the place of `dim`.
inline Tensor index_select(const Tensor& x, Integer dim, const Tensor& indices) {
  return detail::make(tenon_index_select, x, dim, indices);
}

// result[i, j] = x[i, indices[i, j]] for dim 1.
inline Tensor gather(const Tensor& x, Integer dim, const Tensor& indices) {
  return detail::make(tenon_gather, x, dim, indices);
}

// These two wait for the values, and so cannot be captured. The first gives int64[count, rank].
inline Tensor nonzero(const Tensor& x) {
  return detail::make(tenon_nonzero, x);
}
inline Tensor masked_select(const Tensor& x, const Tensor& mask) {
  return index_select(x.flatten(), 0, nonzero(mask.expand(x.shape()).flatten()).flatten());
}

enum class ScatterMode : tenon_scatter_mode {
  assign = TENON_SCATTER_ASSIGN,
  add = TENON_SCATTER_ADD,
  multiply = TENON_SCATTER_MULTIPLY,
  max = TENON_SCATTER_MAX,
  min = TENON_SCATTER_MIN,
};

// In place: combines target[i, indices[i, j]] with updates[i, j] for dim 1. Gives the same bits
// every time; of several assignments to one element, the last wins.
inline const Tensor& scatter_into(const Tensor& target, Integer dim, const Tensor& indices,
                                  Value updates, ScatterMode mode = ScatterMode::assign) {
  check(tenon_scatter_into(target.handle(), dim, indices.handle(), updates.get(),
                           static_cast<tenon_scatter_mode>(mode)));
  return target;
}

// The same for whole slices: target[:, indices[j]] with updates[:, j].
inline const Tensor& index_scatter_into(const Tensor& target, Integer dim, const Tensor& indices,
                                        Value updates, ScatterMode mode = ScatterMode::assign) {
  check(tenon_index_scatter_into(target.handle(), dim, indices.handle(), updates.get(),
                                 static_cast<tenon_scatter_mode>(mode)));
  return target;
}

// These leave `x` as it is.
inline Tensor scatter(const Tensor& x, Integer dim, const Tensor& indices, Value updates,
                      ScatterMode mode = ScatterMode::assign) {
  return scatter_into(x.clone(), dim, indices, updates, mode);
}
inline Tensor scatter_add(const Tensor& x, Integer dim, const Tensor& indices, Value updates) {
  return scatter(x, dim, indices, updates, ScatterMode::add);
}
inline Tensor index_copy(const Tensor& x, Integer dim, const Tensor& indices, Value updates) {
  return index_scatter_into(x.clone(), dim, indices, updates);
}
inline Tensor index_add(const Tensor& x, Integer dim, const Tensor& indices, Value updates) {
  return index_scatter_into(x.clone(), dim, indices, updates, ScatterMode::add);
}

}  // namespace tenon
