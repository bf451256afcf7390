// Indexing on several axes, as <tenon/c/shape.h> describes it.
#pragma once

#include <tenon/c/shape.h>

#include <span>

#include "core/ops/elementwise.hpp"

namespace tenon::core {

// A tenon_index_item.
struct Subscript {
  tenon_index_kind kind;
  int64_t start;
  int64_t end;
  int64_t step;
  Tensor tensor;
};

Tensor read_subscripted(const Tensor& x, std::span<const Subscript> subscripts);
void write_subscripted(const Tensor& target, std::span<const Subscript> subscripts,
                       const Argument& values, bool accumulate);

}  // namespace tenon::core
