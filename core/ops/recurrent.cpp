#include "core/ops/recurrent.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/node/needs.hpp"
#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/dispatch.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/join.hpp"
#include "core/ops/matmul.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core {
namespace {

int gate_count(tenon_cell cell) {
  if (cell == TENON_CELL_LSTM) return 4;
  return cell == TENON_CELL_GRU || cell == TENON_CELL_GRU_RESET_FIRST ? 3 : 1;
}

class RecurrentSteps {
 public:
  explicit RecurrentSteps(const RecurrentLayer& layer)
      : layer_(layer),
        steps_(layer.x.size(0)),
        batch_(layer.x.size(1)),
        directions_(layer.state_weights.size(0)),
        units_(layer.state_weights.size(2)),
        columns_(units_ * gate_count(layer.params.cell)) {}

  bool has_regular_operands() const {
    const auto fits = [&](const Tensor& operand, const Shape& shape) {
      return !operand.defined() || (operand.dtype == layer_.x.dtype && operand.shape == shape);
    };
    const auto is_state = [&](const Tensor& state) {
      return fits(state, {directions_, 1, units_}) || fits(state, {directions_, batch_, units_});
    };
    const Tensor& lengths = layer_.lengths;
    return is_floating(layer_.x.dtype) && layer_.x.numel() > 0 && units_ > 0 &&
           fits(layer_.input_weights, {directions_, columns_, layer_.x.size(2)}) &&
           fits(layer_.state_weights, {directions_, columns_, units_}) &&
           fits(layer_.biases, {directions_, 2 * columns_}) &&
           std::ranges::all_of(layer_.states, is_state) &&
           (!lengths.defined() || (lengths.dtype == TENON_INT32 && lengths.shape == Shape{batch_}));
  }

  bool has_kernel() const {
    const auto stand_in = [&](const Shape& shape) {
      return temporary(shape, layer_.x.dtype, layer_.x.device());
    };
    const Size all_columns = directions_ * columns_;
    const Tensor weights = transpose(stand_in({all_columns, units_}), 0, 1);
    return Needs(node(weights, stand_in({steps_, batch_, all_columns}), stand_in)).is_supported();
  }

  std::vector<Tensor> run() const {
    const Tensor weights = transpose(flatten(layer_.state_weights, 0, 1), 0, 1);
    Node steps = node(weights, projected(), [&](const Shape& shape) {
      return empty(shape, layer_.x.dtype, layer_.x.device());
    });
    std::vector<Tensor> results;
    for (const Tensor& output : steps.outputs)
      results.push_back(transpose(output, -3, -2));
    dispatch(std::move(steps));
    return results;
  }

 private:
  // A GRU's reset gate may scale its candidate's recurrent bias, which then stays in the node.
  bool keeps_candidate_bias() const {
    return layer_.params.cell == TENON_CELL_GRU && layer_.biases.defined();
  }

  Tensor joint_bias() const {
    if (!layer_.biases.defined()) return {};
    const Size shared = keeps_candidate_bias() ? columns_ - units_ : columns_;
    const Tensor sums =
        narrow(layer_.biases, 1, 0, shared) + narrow(layer_.biases, 1, columns_, shared);
    if (!keeps_candidate_bias()) return flatten(sums);
    return flatten(cat(std::array{sums, narrow(layer_.biases, 1, shared, units_)}, 1));
  }

  // The product takes the rows of x in the order in which they lie, to save a copy.
  Tensor projected() const {
    const Tensor weights = flatten(layer_.input_weights, 0, 1);
    const Tensor batch_first = transpose(layer_.x, 0, 1);
    if (!is_contiguous(batch_first)) return linear(layer_.x, weights, joint_bias());
    return transpose(linear(batch_first, weights, joint_bias()), 0, 1);
  }

  template <class MakeOutput>
  Node node(const Tensor& weights, const Tensor& inputs, const MakeOutput& make_output) const {
    const Shape state_shape{batch_, directions_, units_};
    const Tensor bias =
        keeps_candidate_bias() ? narrow(layer_.biases, 1, 2 * columns_ - units_, units_) : Tensor();
    Node steps{"recurrent",
               layer_.params,
               {weights, inputs, bias, layer_.lengths},
               {make_output(Shape{steps_} + state_shape)}};
    for (const Tensor& state : layer_.states) {
      steps.inputs.push_back(state.defined() ? expand(transpose(state, 0, 1), state_shape) : state);
      steps.outputs.push_back(make_output(state_shape));
    }
    if (layer_.params.cell != TENON_CELL_LSTM) steps.inputs.emplace_back();
    return steps;
  }

  const RecurrentLayer& layer_;
  Size steps_, batch_, directions_, units_;
  Size columns_;  // Of all the gates of one direction.
};

}  // namespace

std::optional<std::vector<Tensor>> try_recurrent(const RecurrentLayer& layer) {
  const RecurrentSteps steps(layer);
  if (is_differentiating()) return std::nullopt;
  if (!steps.has_regular_operands() || !steps.has_kernel()) return std::nullopt;
  return steps.run();
}

}  // namespace tenon::core
