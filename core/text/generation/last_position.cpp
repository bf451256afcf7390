#include "core/text/generation/last_position.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "core/model/idioms/rewriter.hpp"
#include "core/model/operator.hpp"
#include "core/tensor/views.hpp"

namespace tenon::core::generation {
namespace {

using onnx::Block;
using onnx::Step;
using onnx::ValueId;

bool is_any_of(const Step& step, std::initializer_list<std::string_view> types) {
  return std::ranges::any_of(types, [&](auto type) { return onnx::is_operator(step, type); });
}

std::size_t count_readers(const Block& block, ValueId value) {
  std::size_t count = std::ranges::count(block.outputs, value);
  for (const Step& step : block.steps) {
    count += std::ranges::count(step.inputs, value);
    for (const Block& inner : step.blocks)
      count += std::ranges::count(inner.outer_values, value);
  }
  return count;
}

// The language-model head. A bias, a scale or a soft cap may lie between it and the logits: they
// broadcast, so their last row needs only the last row of each operand.
Step* find_head(Block& block, ValueId value, int steps_left) {
  const auto maker = std::ranges::find_if(
      block.steps, [&](const Step& step) { return std::ranges::count(step.outputs, value) > 0; });
  if (steps_left == 0 || maker == block.steps.end() || count_readers(block, value) != 1)
    return nullptr;
  if (is_any_of(*maker, {"MatMul", "MatMulNBits"})) return &*maker;
  if (!is_any_of(*maker, {"Add", "Cast", "Div", "Identity", "Mul", "Tanh"})) return nullptr;
  for (const ValueId input : maker->inputs) {
    if (Step* head = find_head(block, input, steps_left - 1)) return head;
  }
  return nullptr;
}

// The operands are those of the product. By a vector, rows would become the logits' columns.
onnx::Results take_last_row(const onnx::Call& call) {
  const Tensor rows = call[0];
  if (rows.rank() < 2 || call.shape_only(1).rank() < 2) return rows;
  return narrow(rows, -2, rows.size(-2) - 1, 1);
}

}  // namespace

void keep_last_position(onnx::Network& network, ValueId logits) {
  constexpr int kMostSteps = 6;
  Step* const head = find_head(network.main, logits, kMostSteps);
  if (!head || head->inputs.size() < 2) return;

  const ValueId last_row = network.values.size();
  network.values.emplace_back();
  Step step{.node = {.name = head->node.name, .type = "LastRow"},
            .inputs = {head->inputs[0], head->inputs[1]},
            .outputs = {last_row}};
  step.own_op = std::make_shared<onnx::Operator>(
      onnx::Operator{.name = "LastRow", .run = take_last_row, .shape_only = {1}});
  step.op = step.own_op.get();
  head->inputs[0] = last_row;
  network.main.steps.push_back(std::move(step));
}

}  // namespace tenon::core::generation
