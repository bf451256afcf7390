// Concatenations that grow by a part at a time, as those of a DenseNet do.
#include <algorithm>
#include <span>

#include "core/model/idioms/idioms.hpp"

namespace tenon::core::onnx {
namespace {

bool joins_along(const Step* step, int64_t axis) {
  return step && is_operator(*step, "Concat") && step->outputs.size() == 1 &&
         step->node.attributes.has("axis") && step->node.attributes.integer("axis") == axis;
}

// Whether the step joins just these parts, some of them perhaps through an earlier concatenation.
bool joins_parts(const StepRewriter& rewriter, const Step* step, int64_t axis,
                 std::span<const ValueId> parts) {
  while (joins_along(step, axis)) {
    if (std::ranges::equal(step->inputs, parts)) return true;
    if (step->inputs.size() != 2 || parts.size() <= 2 || step->inputs[1] != parts.back()) break;
    parts = parts.first(parts.size() - 1);
    step = rewriter.maker(step->inputs[0], "Concat");
  }
  return false;
}

}  // namespace

void extend_concatenation(StepRewriter& rewriter, Step& step) {
  if (!is_operator(step, "Concat") || step.inputs.size() < 3 || !step.node.attributes.has("axis"))
    return;
  const std::span<const ValueId> prefix = std::span(step.inputs).first(step.inputs.size() - 1);
  const Step* earlier = rewriter.first_reader_beside(prefix.back(), step);
  if (!joins_parts(rewriter, earlier, step.node.attributes.integer("axis"), prefix)) return;
  if (earlier->outputs.front() == kNoValue) return;
  rewriter.replace(step, *step.op, {earlier->outputs.front(), step.inputs.back()});
}

}  // namespace tenon::core::onnx
