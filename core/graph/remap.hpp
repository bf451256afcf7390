// Composing views: given y = f(x) element by element, the view of x that matches a view of y. This
// is how the optimiser looks through copies and elementwise nodes.
#pragma once

#include <optional>

#include "core/node/node.hpp"

namespace tenon::core {

// `from` is dense, and each of its elements corresponds to the one of `to` at the same index.
// Gives the view of `to` that corresponds to `view`, a view of `from`, if strides can express it.
std::optional<Tensor> remap(const Tensor& view, const Tensor& from, const Tensor& to);

// An elementwise node with the shape and order of `as`, which reaches the same elements as its
// dense operand `own`.
std::optional<Node> reindex(Node node, const Tensor& own, const Tensor& as);

// Splits the dimensions of a node with a program, so that `own`, one of its operands, can be
// remapped though it runs through several dimensions of `from`. Says whether the sizes allow that.
bool split_dims(Node& node, Tensor own, const Tensor& from, const Tensor& to);

// The node, using `to` wherever it used the storage that `from` covers.
std::optional<Node> redirect(const Node& node, const Tensor& from, const Tensor& to);

}  // namespace tenon::core
