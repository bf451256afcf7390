// Group normalisation: recognising its spellings, and absorbing what follows it.
#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/graph/dataflow.hpp"
#include "core/graph/passes/activations.hpp"
#include "core/graph/passes/passes.hpp"
#include "core/graph/passes/term.hpp"
#include "core/graph/remap.hpp"
#include "core/node/expression.hpp"
#include "core/ops/elementwise.hpp"
#include "core/ops/normalize.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

bool is_absent_or_all(Constants& constants, const Tensor& term, double value) {
  if (!term.defined()) return true;
  const Tensor tested = without_repeats(term);
  return constants.is_foldable(tested) && constants.holds([&] {
    return map("range", {tested}, TENON_BOOL, [&](Expressions x) { return equal(x[0], value); });
  });
}

// PyTorch's exporters write a group normalisation as an instance normalisation of [N, groups, rest]
// with ones and zeros. Its reader sees the real channels, so the node takes that shape.
bool restore_channels(Dataflow& flow, int position) {
  const Node& node = flow[position];
  const auto* params = node.as<tenon_group_normalize_params>();
  if (!params) return false;
  const Tensor& y = node.outputs.front();
  if (y.rank() != 3 || y.size(1) != params->groups || flow.readers(y).empty()) return false;
  const std::vector<Tensor>& inputs = flow[flow.readers(y).front()].inputs;
  const auto seen = std::ranges::find(inputs, y.storage, &Tensor::storage);
  if (seen == inputs.end() || seen->rank() < 3 || seen->rank() > TENON_MAX_RANK) return false;
  if (seen->rank() == 3 && seen->size(1) == params->groups) return false;
  if (seen->size(0) != y.size(0) || seen->size(1) % params->groups != 0) return false;
  for (const Tensor* view : {&y, &*seen}) {
    if (!is_contiguous(*view) || !covers_storage(*view)) return false;
  }

  const auto x = remap(*seen, y, node.inputs[kNormalized]);
  if (!x) return false;
  for (std::size_t term = kGroupWeight; term < kGroupInputCount; ++term) {
    const bool is_factor = term == kGroupWeight || term == kGroupScale;
    if (!is_absent_or_all(flow.draft().constants, node.inputs[term], is_factor ? 1 : 0))
      return false;
  }
  return flow.try_replace(position, {"group_norm", *params, {*x, {}, {}, {}, {}}, {*seen}});
}

// The other argument of a binary operation on `y`.
std::optional<Term> partner_of(const Tensor& y, const Term& operation) {
  for (const int side : {0, 1}) {
    if (operation[side].is_stored_as(y)) return operation[1 - side];
  }
  return std::nullopt;
}

// The [N, C] that the follower multiplies `y` by or adds to it; undefined if it does anything else.
Tensor channel_term_on(const Tensor& y, const Term& follower) {
  if (!follower.is(TENON_OP_MUL) && !follower.is(TENON_OP_ADD)) return {};
  const auto partner = partner_of(y, follower);
  const Tensor term = partner ? partner->tensor() : Tensor();
  if (!term.defined() || term.storage == y.storage) return {};
  for (int dim = 2; dim < term.rank(); ++dim) {
    if (term.strides[dim] != 0 && term.shape[dim] > 1) return {};
  }
  return {term.storage, term.dtype, term.shape.slice(0, 2), term.strides.slice(0, 2), term.offset};
}

// Gives the node the follower's factor or addend, if it has a place for that after all its own.
bool append_channel_term(Node& node, const Term& follower) {
  const Tensor term = channel_term_on(node.outputs.front(), follower);
  if (!term.defined()) return false;
  const bool is_factor = follower.is(TENON_OP_MUL);
  const auto is_free_from = [&](std::size_t first) {
    return std::ranges::none_of(std::span(node.inputs).subspan(first), &Tensor::defined);
  };
  for (const std::size_t place :
       {is_factor ? kGroupWeight : kGroupBias, is_factor ? kGroupScale : kGroupShift}) {
    if (!is_free_from(place)) continue;
    node.inputs[place] = term;
    return true;
  }
  return false;
}

std::optional<tenon_epilogue> as_activation_of(const Tensor& y, const Term& follower) {
  constexpr std::pair<tenon_opcode, tenon_activation> kFunctions[] = {
      {TENON_OP_RELU, TENON_ACTIVATION_RELU},
      {TENON_OP_SILU, TENON_ACTIVATION_SILU},
      {TENON_OP_GELU, TENON_ACTIVATION_GELU},
      {TENON_OP_GELU_TANH, TENON_ACTIVATION_GELU_TANH}};
  for (const auto& [opcode, activation] : kFunctions) {
    if (follower.is(opcode) && follower[0].is_stored_as(y)) return tenon_epilogue{activation};
  }
  return piecewise_activation(follower, y);
}

// A spelt-out instance normalisation of [N, C, length] looks like a layer normalisation, until a
// reader gives each of its rows a factor or an addend of its own.
bool recognize_instance_norm(Dataflow& flow, int position) {
  const Node& node = flow[position];
  const auto* params = node.as<tenon_normalize_params>();
  if (!params || !params->center) return false;
  if (node.inputs[kScale].defined() || node.inputs[kShift].defined()) return false;
  const Tensor& y = node.outputs.front();
  if (y.rank() != 3 || y.size(1).is_symbolic() || y.size(1) == 1 || flow.readers(y).empty())
    return false;
  const Tensor term = channel_term_on(y, Term::result_of(flow, flow.readers(y).front()));
  if (!term.defined() || term.strides[1] == 0) return false;
  return flow.try_replace(position,
                          {"instance_norm",
                           tenon_group_normalize_params{params->epsilon, y.size(1).fixed()},
                           {node.inputs[kNormalized], {}, {}, {}, {}},
                           {y}});
}

bool absorb_into_group_norm(Dataflow& flow, int position) {
  const Node& leader = flow[position];
  const auto* params = leader.as<tenon_group_normalize_params>();
  if (!params || params->epilogue.activation != TENON_ACTIVATION_NONE) return false;
  const Tensor& y = leader.outputs.front();
  if (flow.readers(y).size() != 1) return false;
  const int reader = flow.readers(y).front();
  if (flow.producer(y, reader) != position || !flow.can_delay(position, reader)) return false;

  const Term follower = Term::result_of(flow, reader);
  Node extended = leader;
  if (const auto epilogue = as_activation_of(y, follower)) {
    *extended.epilogue() = *epilogue;
  } else if (!append_channel_term(extended, follower)) {
    return false;
  }
  extended.outputs = flow[reader].outputs;
  if (!flow.try_replace(reader, std::move(extended))) return false;
  flow.remove(position);
  return true;
}

}  // namespace

void fuse_group_normalization(Dataflow& flow) {
  flow.rewrite(recognize_instance_norm);
  flow.rewrite(restore_channels);
  flow.rewrite(absorb_into_group_norm);
}

}  // namespace tenon::core
