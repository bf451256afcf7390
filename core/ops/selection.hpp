// Choosing elements by their values.
#pragma once

#include "core/node/node.hpp"

namespace tenon::core {

// Where the elements that are not zero lie: row-major positions, or coordinates as [rank, count].
// Both wait for the values.
Tensor nonzero_positions(const Tensor& x);
Tensor nonzero_coordinates(const Tensor& x);

// The coordinates, as [rank, count], of a vector of row-major positions in this shape.
Tensor unravel(const Tensor& positions, const Shape& shape);

// For each of wanted[rows, count], the first position in its row of sorted[rows, length] that holds
// more, or else the last position.
Tensor first_above(const Tensor& sorted, const Tensor& wanted);

// Greedy non-maximum suppression of float32 boxes[count, 4], each of which is a low corner and a
// high one. They come best first within each of their int64 groups, which are in rising order.
// Gives the positions of the kept ones as [group_count, most_kept], with -1 where a group has
// fewer.
Tensor suppress(const Tensor& boxes, const Tensor& groups, Size group_count, Size most_kept,
                double max_overlap);

void spell_top_k(const Node& node, const tenon_top_k_params& params);
void spell_compact(const Node& node, const tenon_compact_params& params);
void spell_suppress(const Node& node, const tenon_suppress_params& params);

}  // namespace tenon::core
