#include "core/graph/draft.hpp"

#include "core/node/needs.hpp"
#include "core/node/programs.hpp"
#include "core/ops/legalize.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

using Storages = std::unordered_set<const Storage*>;

// Whether the node keeps those promises of <tenon/plugin/node.h> that a rewrite could break.
bool keeps_to_abi(const Node& node) {
  const ElementwiseProgram* program = program_of(node);
  if (program && program->size() > TENON_MAX_INSTRUCTIONS) return false;
  if (node.inputs.size() + node.outputs.size() > TENON_MAX_OPERANDS) return false;

  const KindTraits& traits = node.traits();
  bool keeps = true;
  if (traits.needs_contiguous_operands) {
    for_each_operand(node, [&](const Tensor& operand) { keeps = keeps && is_contiguous(operand); });
  }
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Tensor& input = node.inputs[i];
    if (!input.defined()) continue;
    keeps = keeps && (node.is_copy() || !runs_backwards(input));
    const bool may_be_output = i < traits.overwritable_inputs;
    for (const Tensor& output : node.outputs)
      keeps = keeps && (!may_overlap(input, output) || (may_be_output && same_view(input, output)));
  }
  return keeps;
}

// Optimistic constant propagation: assumes that each temporary written from constants is constant,
// then rules out those that other work also writes, until nothing changes.
class ConstantSearch {
 public:
  ConstantSearch(std::span<const Node> nodes, const Constants& known)
      : nodes_(nodes), known_(known) {
    for (const Node& node : nodes) {
      if (!reads_only_constants(node)) continue;
      for_each_output(node, [&](const Tensor& output) {
        if (is_temporary(output)) candidates_.insert(output.storage.get());
      });
    }
    while (has_found_any() && rule_out_more()) {
    }
  }

  bool has_found_any() const { return !candidates_.empty(); }

  bool is_constant(const Node& node) const {
    bool constant = reads_only_constants(node);
    for_each_output(node,
                    [&](const Tensor& output) { constant = constant && is_candidate(output); });
    return constant;
  }

 private:
  bool reads_only_constants(const Node& node) const {
    bool constant = node.traits().is_foldable;
    for_each_input(node, [&](const Tensor& input) {
      constant = constant && (known_.contains(input) || is_candidate(input));
    });
    return constant && !is_symbolic(node);
  }

  bool is_candidate(const Tensor& tensor) const {
    return candidates_.contains(tensor.storage.get());
  }

  bool rule_out_more() {
    const std::size_t count = candidates_.size();
    // Constant work all runs first, so it must not overwrite what a replayed node has read.
    Storages read_at_replay;
    for (const Node& node : nodes_) {
      const bool constant = is_constant(node);
      for_each_output(node, [&](const Tensor& output) {
        const Storage* storage = output.storage.get();
        if (!constant || read_at_replay.contains(storage)) candidates_.erase(storage);
      });
      if (constant) continue;
      for_each_input(node, [&](const Tensor& input) {
        if (is_candidate(input)) read_at_replay.insert(input.storage.get());
      });
    }
    return candidates_.size() < count;
  }

  std::span<const Node> nodes_;
  const Constants& known_;
  Storages candidates_;
};

}  // namespace

std::vector<std::size_t> find_constant_nodes(std::span<const Node> nodes) {
  const Constants none;
  const ConstantSearch search(nodes, none);
  std::vector<std::size_t> positions;
  for (std::size_t position = 0; position < nodes.size(); ++position) {
    if (search.is_constant(nodes[position])) positions.push_back(position);
  }
  return positions;
}

void Draft::separate_constants() {
  const ConstantSearch search(nodes, constants);
  if (!search.has_found_any()) return;
  for (Node& node : take_nodes()) {
    if (search.is_constant(node)) {
      constants.add(std::move(node));
    } else {
      nodes.push_back(std::move(node));
    }
  }
}

std::vector<Node> Draft::take_nodes() {
  std::vector<Node> taken = std::exchange(nodes, {});
  nodes.reserve(taken.size());
  return taken;
}

Node Draft::with_constants_marked(Node node) const {
  for (std::size_t i = 0; i < node.inputs.size(); ++i)
    node.constant_inputs[i] = node.inputs[i].defined() && constants.contains(node.inputs[i]);
  return node;
}

void Draft::legalize_nodes() {
  const NodeSink keep = [this](Node node) { nodes.push_back(std::move(node)); };
  for (Node& node : take_nodes())
    legalize(with_constants_marked(std::move(node)), keep);
  separate_constants();
  is_legal_ = true;
}

void Draft::lower_nodes() {
  const NodeSink keep = [this](Node node) { nodes.push_back(std::move(node)); };
  for (Node& node : take_nodes())
    lower(with_constants_marked(std::move(node)), keep);
  separate_constants();
}

bool Draft::allows(const Node& node) const {
  return keeps_to_abi(node) && (!is_legal_ || backend_accepts(with_constants_marked(node)));
}

}  // namespace tenon::core
