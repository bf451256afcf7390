#include <algorithm>
#include <span>

#include "core/graph/dataflow.hpp"
#include "core/graph/passes/passes.hpp"
#include "core/node/expression.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

bool makes_a_temporary(const Dataflow& flow, int position) {
  const Node& node = flow[position];
  return (node.is<ElementwiseProgram>() || node.is<tenon_gather_params>() ||
          node.is<tenon_pack_params>()) &&
         flow.producer(node.outputs.front(), position + 1) == position;
}

// Each is an elementwise program, a gather or a pack.
bool same_parameters(const Node& a, const Node& b) {
  if (a.params.index() != b.params.index()) return false;
  if (const auto* gather = a.as<tenon_gather_params>()) {
    return gather->axis == b.as<tenon_gather_params>()->axis;
  }
  if (const auto* pack = a.as<tenon_pack_params>()) {
    return pack->format == b.as<tenon_pack_params>()->format;
  }
  const ElementwiseProgram& first = *a.as<ElementwiseProgram>();
  const ElementwiseProgram& second = *b.as<ElementwiseProgram>();
  return std::equal(first.begin(), first.end(), second.begin(), second.end(), same_instruction);
}

bool do_the_same(const Node& a, const Node& b) {
  const Tensor& first = a.outputs.front();
  const Tensor& second = b.outputs.front();
  return first.dtype == second.dtype && first.shape == second.shape &&
         same_strides(first.shape, first.strides, second.strides) && same_parameters(a, b) &&
         std::equal(a.inputs.begin(), a.inputs.end(), b.inputs.begin(), b.inputs.end(), same_view);
}

// An equal node reads all the same inputs, so the one with the fewest readers leads to it. Looking
// back only so far keeps the cost linear.
std::span<const int> earlier_candidates(const Dataflow& flow, int position) {
  constexpr std::ptrdiff_t kMostCandidates = 256;
  const auto reader_count = [&](const Tensor& input) { return flow.readers(input).size(); };
  const Dataflow::Positions& readers =
      flow.readers(*std::ranges::min_element(flow[position].inputs, {}, reader_count));
  const auto end = std::ranges::lower_bound(readers, position);
  return {end - std::min(end - readers.begin(), kMostCandidates), end};
}

bool reuse_earlier(Dataflow& flow, int position) {
  const Node& node = flow[position];
  if (node.inputs.empty() || !makes_a_temporary(flow, position)) return false;
  for (const int earlier : earlier_candidates(flow, position)) {
    if (!makes_a_temporary(flow, earlier) || !do_the_same(flow[earlier], node)) continue;
    if (!flow.can_delay(earlier, position)) continue;

    const Tensor repeat = node.outputs.front();
    const Tensor original = flow[earlier].outputs.front();
    flow.remove(position);
    for (const int reader : Dataflow::Positions(flow.readers(repeat))) {
      Node changed = flow[reader];
      for_each_input(changed, [&](Tensor& input) {
        if (input.storage == repeat.storage) input.storage = original.storage;
      });
      flow.replace(reader, std::move(changed));
    }
    return true;
  }
  return false;
}

}  // namespace

void share_repeated_nodes(Dataflow& flow) {
  flow.rewrite(reuse_earlier);
}

}  // namespace tenon::core
