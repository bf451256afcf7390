#include "core/ops/join.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "core/node/expression.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/indexing.hpp"
#include "core/support/error.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// At other sizes than the traced ones, SymbolTable::evaluate() notices an overflow.
Size checked_sum(std::string_view op, Size a, Size b) {
  int64_t unused = 0;
  if (__builtin_add_overflow(a.hint(), b.hint(), &unused)) reject(op, "the result is too large");
  return a + b;
}

Tensor join_along(std::string_view op, std::span<const Tensor> parts, int64_t dim) {
  const Tensor& first = parts.front();
  const int axis = wrap_dim(op, dim, first.rank());
  Shape shape = first.shape;
  Size length = 0;
  DType dtype = first.dtype;
  for (const Tensor& part : parts) {
    if (part.rank() == first.rank()) shape[axis] = part.shape[axis];
    if (part.shape != shape) {
      reject(op, "cannot join ", first.shape, " and ", part.shape, " along dimension ", dim,
             ": their other sizes differ");
    }
    length = checked_sum(op, length, part.shape[axis]);
    dtype = promote(op, dtype, part.dtype);
  }
  shape[axis] = length;

  Tensor result = empty(shape, dtype, first.device());
  Size start = 0;
  for (const Tensor& part : parts) {
    const Tensor place = narrow(result, axis, start, part.shape[axis]);
    if (!try_small_host_copy(place, part)) dispatch(conversion(op, place, part));
    start += part.shape[axis];
  }
  return result;
}

Shape with_ones_in_front(const Shape& dims, int rank) {
  return Shape::filled(rank - dims.size(), 1) + dims;
}

// Where each of the positions, which run past both ends of a dimension, takes its element from.
Tensor fold_positions(tenon_pad_mode mode, const Tensor& positions, Size size) {
  const Tensor last = as_tensor(size - 1, positions.device());
  if (mode == TENON_PAD_REPLICATE || size == 1) return apply(TENON_FN_CLAMP, {positions, 0, last});
  if (mode == TENON_PAD_CIRCULAR) return apply(TENON_FN_REMAINDER, {positions, last + 1});
  const Tensor phase = apply(TENON_FN_REMAINDER, {positions, 2 * last});
  return last - apply(TENON_FN_ABS, {phase - last});
}

// Afterwards no sum or negation of the three numbers overflows.
void check_padding(Size size, int dim, Size before, Size after) {
  const Size added = checked_sum("pad", std::max<Size>(before, 0), std::max<Size>(after, 0));
  checked_sum("pad", size, added);
  const Size cropped = checked_sum("pad", std::min<Size>(before, 0), std::min<Size>(after, 0));
  if (size + cropped < 0) {
    reject("pad", "cannot crop more than the ", size, " positions of dimension ", dim);
  }
}

}  // namespace

Tensor cat(std::span<const Tensor> parts, int64_t dim) {
  if (parts.empty()) reject("cat", "needs at least one tensor");
  return join_along("cat", parts, dim);
}

Tensor stack(std::span<const Tensor> parts, int64_t dim) {
  if (parts.empty()) reject("stack", "needs at least one tensor");
  const int axis = wrap_dim("stack", dim, parts.front().rank() + 1);
  std::vector<Tensor> slices;
  for (const Tensor& part : parts) {
    if (part.shape != parts.front().shape) {
      reject("stack", "the shapes ", parts.front().shape, " and ", part.shape, " differ");
    }
    slices.push_back(unsqueeze(part, axis));
  }
  return join_along("stack", slices, axis);
}

Tensor flip(const Tensor& x, const Dims& dims) {
  Tensor backwards = x;
  for (const int64_t dim : wrap_dims("flip", dims, std::max(x.rank(), 1))) {
    if (x.rank() == 0 || x.shape[dim] < 2) continue;
    backwards.offset += (x.shape[dim] - 1) * x.strides[dim];
    backwards.strides[dim] = -x.strides[dim];
  }
  return clone(backwards);
}

Tensor tile(const Tensor& x, const Shape& counts) {
  check_shape("tile", counts);
  const int rank = std::max(x.rank(), counts.size());
  const Shape repeats = with_ones_in_front(counts, rank);
  Tensor result = view(x, with_ones_in_front(x.shape, rank));
  bool is_copy = false;
  for (int dim = 0; dim < rank; ++dim) {
    if (repeats[dim] == 1) continue;
    // Three dimensions are enough for any one step, whatever the rank.
    Shape shape = result.shape;
    const Size outer = shape.slice(0, dim).product();
    const Size inner = shape.slice(dim).product();
    const Tensor blocks = expand(reshape(result, {outer, 1, inner}), {outer, repeats[dim], inner});
    shape[dim] *= repeats[dim];
    result = view(clone(blocks), shape);
    is_copy = true;
  }
  return is_copy ? result : clone(result);
}

Tensor pad(const Tensor& x, const Shape& before, const Shape& after, const Scalar& value) {
  Shape shape = x.shape;
  for (int dim = 0; dim < x.rank(); ++dim) {
    check_padding(shape[dim], dim, before[dim], after[dim]);
    shape[dim] += before[dim] + after[dim];
  }

  Tensor result = full(shape, value.converted("pad", x.dtype), x.dtype, x.device());
  Tensor inside = result;
  Tensor kept = x;
  for (int dim = 0; dim < x.rank(); ++dim) {
    const Size skipped = std::max<Size>(-before[dim], 0);
    const Size length = x.shape[dim] - skipped - std::max<Size>(-after[dim], 0);
    kept = narrow(kept, dim, skipped, length);
    inside = narrow(inside, dim, before[dim] + skipped, length);
  }
  copy(inside, kept);
  return result;
}

Tensor pad_from_itself(Tensor x, const Shape& before, const Shape& after, tenon_pad_mode mode) {
  for (int dim = 0; dim < x.rank(); ++dim) {
    check_padding(x.shape[dim], dim, before[dim], after[dim]);
    if (before[dim] < 0) x = narrow(x, dim, -before[dim], x.shape[dim] + before[dim]);
    if (after[dim] < 0) x = narrow(x, dim, 0, x.shape[dim] + after[dim]);
    const Size first = -std::max<Size>(before[dim], 0);
    const Size end = x.shape[dim] + std::max<Size>(after[dim], 0);
    if (end - first == x.shape[dim]) continue;
    if (x.shape[dim] == 0) reject("pad", "cannot repeat elements of the empty ", x);
    const Size size = x.shape[dim];
    const auto stretch = [&](Size from, Size until) {
      const Tensor positions = count_from(from, until - from, x.device());
      return index_select(x, dim, fold_positions(mode, positions, size));
    };
    // For a few long rows, such as sound, a position for each element would outweigh x itself.
    constexpr int64_t kFewRows = 16;
    const bool has_few_rows = x.numel().hint() / size.hint() < kFewRows;
    x = has_few_rows ? cat(std::array{stretch(first, 0), x, stretch(size, end)}, dim)
                     : stretch(first, end);
  }
  return x;
}

}  // namespace tenon::core
