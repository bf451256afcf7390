#include "core/graph/optimize.hpp"

#include <algorithm>
#include <utility>

#include "core/graph/folding.hpp"
#include "core/graph/passes/passes.hpp"
#include "core/support/error.hpp"

namespace tenon::core {
namespace {

void run_passes(Draft& draft) {
  // Reduce the recording to plain dataflow.
  rename_overwritten(draft);
  Dataflow::run(draft, {drop_dead_nodes, inline_fills, forward_copies});
  draft.separate_constants();

  // Patterns come first, since they are easiest to see while every node is still one op.
  Dataflow::run(draft, {recognize_normalization, recognize_activations, recognize_attention,
                        share_key_heads, drop_dead_nodes, absorb_conversions,
                        fuse_group_normalization, absorb_epilogues, merge_sibling_products});
  Dataflow::run(draft, {fuse_elementwise, share_repeated_nodes, write_in_place_of_copies,
                        choose_between_halves, recompute_cheap_values});
  attend_to_capacity(draft);
  lower_precision(draft);

  // Once images have their channels last, they can be the residuals of products over their pixels.
  draft.separate_constants();
  Dataflow::run(draft, {assign_layouts, absorb_epilogues});

  // The backend's layouts and types bring new copies, most of which cancel out.
  draft.legalize_nodes();
  Dataflow::run(draft, {forward_copies, share_repeated_nodes, fuse_elementwise, forward_copies,
                        write_in_place_of_copies, drop_dead_nodes, normalize_in_place});
  isolate_growth(draft);
  draft.lower_nodes();
  // Layers that share a mask share its packed form.
  if (std::ranges::any_of(draft.nodes, &Node::is<tenon_pack_params>))
    Dataflow::run(draft, {share_repeated_nodes});
}

// Work elsewhere is welcome only where it folds away.
void require_on_device(const std::vector<Node>& nodes, const Device& device) {
  for (const Node& node : nodes) {
    const Device* other = &node.device() == &device ? nullptr : &node.device();
    for_each_operand(node, [&](const Tensor& operand) {
      if (is_temporary(operand) && &operand.device() != &device) other = &operand.device();
    });
    if (!other) continue;
    fail(TENON_ERROR_CAPTURE, node.label, ": a capture for ", device, " cannot hold work on ",
         *other, ", unless it is on constants alone");
  }
}

}  // namespace

std::vector<Node> optimize(Device& device, std::vector<Node> recorded) {
  const PauseRecording pause;
  Draft draft(std::move(recorded));
  run_passes(draft);
  require_on_device(draft.nodes, device);
  fold_constants(draft);
  return std::move(draft.nodes);
}

}  // namespace tenon::core
