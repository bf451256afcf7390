#include "core/graph/optimize.hpp"

#include "core/graph/passes/passes.hpp"

namespace tenon::core {

void optimize(Draft& draft) {
  // Reduce the recording to plain dataflow.
  rename_overwritten(draft);
  Dataflow::run(draft, {drop_dead_nodes, inline_fills, forward_copies});
  draft.separate_constants();

  // Patterns come first, since they are easiest to see while every node is still one op.
  Dataflow::run(draft, {recognize_normalization, recognize_activations, recognize_attention,
                        drop_dead_nodes, absorb_epilogues, merge_sibling_products, fuse_elementwise,
                        share_repeated_nodes, write_in_place_of_copies});
  lower_precision(draft);

  // The backend's layouts and types bring new copies, most of which cancel out.
  draft.separate_constants();
  draft.legalize_nodes();
  Dataflow::run(draft, {forward_copies, share_repeated_nodes, fuse_elementwise, forward_copies,
                        write_in_place_of_copies, drop_dead_nodes, normalize_in_place});
  draft.lower_nodes();
}

}  // namespace tenon::core
