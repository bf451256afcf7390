#include "core/tensor/layout.hpp"

#include <algorithm>

namespace tenon::core {
namespace {

// Seen as rows of `pitch` elements, the columns that a view keeps to, if it does keep to some.
std::optional<ByteRange> columns_of(const Tensor& view, Size pitch) {
  const Size first = view.offset % pitch;
  Size last = first;
  for (int dim = 0; dim < view.rank(); ++dim) {
    const Size stride = view.strides[dim];
    if (stride < 0) return std::nullopt;
    last += (view.shape[dim] - 1) * (stride % pitch);
  }
  if (last >= pitch) return std::nullopt;
  return ByteRange{first * view.element_size(), (last + 1) * view.element_size()};
}

// True of two slices along an inner dimension, whose byte ranges interleave.
bool keep_to_different_columns(const Tensor& a, const Tensor& b) {
  for (const Size pitch : a.strides) {
    if (pitch <= 1) continue;
    const auto columns_a = columns_of(a, pitch);
    const auto columns_b = columns_of(b, pitch);
    if (columns_a && columns_b && !columns_a->overlaps(*columns_b)) return true;
  }
  return false;
}

ByteRange address_range(const Tensor& view) {
  const auto base = reinterpret_cast<std::intptr_t>(view.storage->data());
  const ByteRange range = byte_range(view);
  return {base + range.begin, base + range.end};
}

}  // namespace

ByteRange byte_range(const Tensor& view) {
  if (view.numel() == 0) return {};
  Size lowest = view.offset;
  Size highest = view.offset;
  for (int dim = 0; dim < view.rank(); ++dim) {
    const Size reach = (view.shape[dim] - 1) * view.strides[dim];
    (reach < 0 ? lowest : highest) += reach;
  }
  return {lowest * view.element_size(), (highest + 1) * view.element_size()};
}

bool same_strides(const Shape& shape, const Shape& a, const Shape& b) {
  for (int dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] > 1 && a[dim] != b[dim]) return false;
  }
  return true;
}

bool same_view(const Tensor& a, const Tensor& b) {
  return a.storage == b.storage && a.offset == b.offset && a.shape == b.shape &&
         same_strides(a.shape, a.strides, b.strides);
}

bool is_contiguous(const Tensor& view) {
  if (view.numel() == 0) return true;
  Size stride = 1;
  for (int dim = view.rank() - 1; dim >= 0; --dim) {
    if (view.shape[dim] > 1 && view.strides[dim] != stride) return false;
    stride *= view.shape[dim];
  }
  return true;
}

bool is_dense(const Tensor& view) {
  if (is_contiguous(view)) return true;
  const ByteRange range = byte_range(view);
  return range.end - range.begin == view.numel() * view.element_size() && !may_overlap_itself(view);
}

bool covers_storage(const Tensor& view) {
  const Size bytes = view.numel() * view.element_size();
  // A cache's length reaches its capacity for one token, which must not need a program of its own.
  if (bytes.grows() && !view.storage->size().grows()) return false;
  return bytes == view.storage->size() && is_dense(view);
}

bool runs_backwards(const Tensor& view) {
  return std::any_of(view.strides.begin(), view.strides.end(), [](Size s) { return s < 0; });
}

bool may_overlap_itself(const Tensor& view) {
  if (is_contiguous(view)) return false;
  const Dims order = dims_by_stride(view);
  Size inner_reach = 0;
  for (int i = view.rank() - 1; i >= 0; --i) {
    const Size size = view.shape[order[i]];
    const Size stride = view.strides[order[i]];
    if (size == 1) continue;
    if (stride <= inner_reach) return true;
    inner_reach += (size - 1) * stride;
  }
  return false;
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  if (a.storage == b.storage) {
    return byte_range(a).overlaps(byte_range(b)) && !keep_to_different_columns(a, b);
  }
  return &a.device() == &b.device() && a.storage->has_memory() && b.storage->has_memory() &&
         address_range(a).overlaps(address_range(b));
}

Dims dims_by_stride(const Tensor& view) {
  Dims order;
  for (int dim = 0; dim < view.rank(); ++dim) {
    int position = dim;
    while (position > 0 && view.strides[order[position - 1]] < view.strides[dim])
      --position;
    order.insert(position, dim);
  }
  return order;
}

std::optional<Tensor> try_view(const Tensor& view, const Shape& shape) {
  Tensor result{view.storage, view.dtype, shape, row_major_strides(shape), view.offset};
  if (is_contiguous(view)) return result;

  // From the inside out, deal the new dimensions out of runs of evenly spaced elements.
  int next = view.rank() - 1;
  Size run = 1;
  Size stride = 1;
  for (int dim = shape.size() - 1; dim >= 0; --dim) {
    while (run % shape[dim] != 0) {
      const Size size = view.shape[next];
      const Size spacing = view.strides[next--];
      if (run == 1) stride = spacing;
      if (size > 1 && spacing != run * stride) return std::nullopt;
      run *= size;
    }
    result.strides[dim] = stride;
    stride *= shape[dim];
    run /= shape[dim];
  }
  return result;
}

Tensor without_repeats(Tensor view) {
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.strides[dim] == 0) view.shape[dim] = std::min<Size>(view.shape[dim], 1);
  }
  return view;
}

}  // namespace tenon::core
