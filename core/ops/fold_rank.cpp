#include "core/ops/fold_rank.hpp"

#include <algorithm>
#include <utility>

#include "core/ops/copy.hpp"
#include "core/ops/decompose.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/factories.hpp"
#include "core/support/overloaded.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

// Its dimensions are merged already, so it becomes one node for each position of the shortest few.
void split_elementwise(const Node& node) {
  const Shape& shape = node.outputs.front().shape;
  if (shape.size() <= TENON_MAX_RANK) return dispatch(node);
  const auto shortest = std::ranges::min_element(shape, {}, &Size::hint);
  for (int64_t index = 0; index < shortest->fixed(); ++index) {
    Node part = node;
    for_each_operand(part, [&](Tensor& x) { x = select(x, shortest - shape.begin(), index); });
    split_elementwise(part);
  }
}

// Runs the node on operands that are reshaped, through copies where no view has the new shape.
template <class NewShape>
void dispatch_reshaped(const Node& node, const Params& params, const NewShape& new_shape) {
  Node folded = node;
  folded.params = params;
  for_each_input(folded, [&](Tensor& input) { input = reshape(input, new_shape(input.shape)); });
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const Tensor& output = node.outputs[i];
    const Shape shape = new_shape(output.shape);
    if (node.updates_in_place(i) || try_view(output, shape)) {
      folded.outputs[i] = reshape(output, shape);
    } else {
      folded.outputs[i] = empty(shape, output.dtype, output.device());
    }
  }
  dispatch(folded);
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const Tensor& output = node.outputs[i];
    if (folded.outputs[i].storage == output.storage) continue;
    copy(output, view(folded.outputs[i], output.shape));
  }
}

// All but the last `kept` dimensions become one. A weight or a bias has no others.
void merge_batch(const Node& node, int kept) {
  dispatch_reshaped(node, node.params, [&](const Shape& shape) {
    const int batch_rank = shape.size() - kept;
    if (batch_rank <= 0) return shape;
    return Shape{shape.slice(0, batch_rank).product()} + shape.slice(batch_rank);
  });
}

void merge_kept_and_reduced(const Node& node) {
  const int kept = node.outputs.front().rank();
  dispatch_reshaped(node, node.params, [&](const Shape& shape) {
    const Shape rows{shape.slice(0, kept).product()};
    return shape.size() == kept ? rows : rows + Shape{shape.slice(kept).product()};
  });
}

template <class IndexingParams>
void merge_around_axis(const Node& node, IndexingParams params) {
  const int axis = std::exchange(params.axis, 1);
  dispatch_reshaped(node, params, [&](const Shape& shape) {
    return Shape{shape.slice(0, axis).product(), shape[axis], shape.slice(axis + 1).product()};
  });
}

}  // namespace

void fold_rank(const Node& node) {
  std::visit(Overloaded{[&](const ElementwiseProgram&) { split_elementwise(node); },
                        [&](const tenon_reduce_params&) { merge_kept_and_reduced(node); },
                        [&](const MapReduce&) { decompose(node); },
                        [&](const LogGammaDraw&) { decompose(node); },
                        [&](const tenon_matmul_params&) { merge_batch(node, 2); },
                        [&](const tenon_scan_params&) { merge_batch(node, 1); },
                        [&](const tenon_softmax_params&) { merge_batch(node, 1); },
                        [&](const tenon_normalize_params&) { merge_batch(node, 1); },
                        [&](const tenon_sort_params&) { merge_batch(node, 1); },
                        [&](const tenon_top_k_params&) { merge_batch(node, 1); },
                        [&](const tenon_fft_params&) { merge_batch(node, 2); },
                        [&](const tenon_gather_params& p) { merge_around_axis(node, p); },
                        [&](const tenon_scatter_params& p) { merge_around_axis(node, p); },
                        [](const auto&) {}},
             node.params);
}

}  // namespace tenon::core
