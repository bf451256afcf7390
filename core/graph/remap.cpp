#include "core/graph/remap.hpp"

#include <algorithm>
#include <utility>

#include "core/node/programs.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

// An offset in the dense view `from`, as a mixed-radix number with one digit for each dimension.
// Dimensions that can be merged in both `from` and `to` share a digit.
class Digits {
 public:
  Digits(const Tensor& from, const Tensor& to) {
    for (const int64_t dim : dims_by_stride(from)) {
      const Size size = from.shape[dim];
      if (size == 1) continue;
      if (bases_.empty() || to_strides_.back() != to.strides[dim] * size) {
        bases_.push_back(1);
        from_strides_.push_back(0);
        to_strides_.push_back(0);
      }
      bases_.back() *= size;
      from_strides_.back() = from.strides[dim];
      to_strides_.back() = to.strides[dim];
    }
    highest_ = Shape::filled(bases_.size(), 0);
  }

  const Shape& from_strides() const { return from_strides_; }

  // The distance in `to` that matches `distance` in `from`. A view takes it up to `times` times.
  Size translate(Size distance, Size times) {
    Size translated = 0;
    for (int i = 0; i < bases_.size(); ++i) {
      const Size digit = distance / from_strides_[i];
      distance %= from_strides_[i];
      highest_[i] += digit * times;
      translated += digit * to_strides_[i];
    }
    return translated;
  }

  // Whether the translated strides together carry out of a digit, in which case no strided view of
  // `to` reaches the same elements.
  bool carries() const {
    return !std::equal(highest_.begin(), highest_.end(), bases_.begin(), std::less());
  }

 private:
  Shape bases_;
  Shape from_strides_;
  Shape to_strides_;
  Shape highest_;
};

std::optional<Node> remap_operands(Node node, const Tensor& from, const Tensor& to) {
  bool succeeded = true;
  for_each_operand(node, [&](Tensor& operand) {
    if (operand.storage != from.storage) return;
    const auto moved = remap(operand, from, to);
    succeeded = succeeded && moved;
    if (moved) operand = *moved;
  });
  return succeeded ? std::optional(std::move(node)) : std::nullopt;
}

// Makes two dimensions of one, the inner of this size. A reduction's result may not have it.
void split_dim(Tensor& view, int dim, Size inner) {
  if (dim >= view.rank()) return;
  view.shape.insert(dim, view.shape[dim] / inner);
  view.shape[dim + 1] = inner;
  view.strides.insert(dim, view.strides[dim] * inner);
}

}  // namespace

std::optional<Tensor> remap(const Tensor& view, const Tensor& from, const Tensor& to) {
  if (runs_backwards(view) || runs_backwards(to)) return std::nullopt;
  if (!byte_range(from).contains(byte_range(view))) return std::nullopt;

  Digits digits(from, to);
  Tensor result{to.storage, to.dtype, view.shape, view.strides};
  result.offset = to.offset + digits.translate(view.offset - from.offset, 1);
  for (int dim = 0; dim < view.rank(); ++dim) {
    const Size last_index = view.shape[dim] - 1;
    result.strides[dim] = last_index == 0 ? 1 : digits.translate(view.strides[dim], last_index);
  }
  if (digits.carries()) return std::nullopt;
  return result;
}

std::optional<Node> reindex(Node node, const Tensor& own, const Tensor& as) {
  if (!node.is<ElementwiseProgram>() || !covers_storage(own) || !covers_storage(as))
    return std::nullopt;
  bool succeeded = true;
  for_each_operand(node, [&](Tensor& operand) {
    const auto moved = remap(as, own, operand);
    succeeded = succeeded && moved;
    if (moved) operand = *moved;
  });
  return succeeded ? std::optional(std::move(node)) : std::nullopt;
}

bool split_dims(Node& node, Tensor own, const Tensor& from, const Tensor& to) {
  if (!program_of(node) || runs_backwards(own)) return false;
  const Digits digits(from, to);
  for (const Size boundary : digits.from_strides()) {
    for (int dim = 0; dim < own.rank(); ++dim) {
      // Hints are enough to choose a split, since any that divides the size is right.
      const int64_t stride = own.strides[dim].hint();
      if (stride >= boundary.hint() || stride * own.shape[dim].hint() <= boundary.hint()) continue;
      if (own.rank() >= TENON_MAX_RANK || boundary % own.strides[dim] != 0) return false;
      const Size inner = boundary / own.strides[dim];
      if (own.shape[dim] % inner != 0) return false;
      split_dim(own, dim, inner);
      for_each_operand(node, [&](Tensor& operand) { split_dim(operand, dim, inner); });
    }
  }
  return true;
}

std::optional<Node> redirect(const Node& node, const Tensor& from, const Tensor& to) {
  if (auto redirected = remap_operands(node, from, to)) return redirected;

  // An elementwise node is free to count its elements as `from` does.
  Tensor own;
  for_each_operand(node, [&](const Tensor& operand) {
    if (operand.storage == from.storage) own = operand;
  });
  if (const auto reindexed = reindex(node, own, from)) return remap_operands(*reindexed, from, to);
  Node split = node;
  return split_dims(split, own, from, to) ? remap_operands(split, from, to) : std::nullopt;
}

}  // namespace tenon::core
