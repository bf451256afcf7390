#include "core/graph/dataflow.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

bool is_removed(const Node& node) {
  return node.outputs.empty();
}

void insert_once(Dataflow::Positions& positions, int position) {
  const auto place = std::lower_bound(positions.begin(), positions.end(), position);
  if (place == positions.end() || *place != position) positions.insert(place, position);
}

void erase_if_there(Dataflow::Positions& positions, int position) {
  const auto place = std::lower_bound(positions.begin(), positions.end(), position);
  if (place != positions.end() && *place == position) positions.erase(place);
}

}  // namespace

Dataflow::Dataflow(Draft& draft) : draft_(draft) {
  index_nodes();
}

void Dataflow::index_nodes() {
  uses_.clear();
  uses_.reserve(2 * draft_.nodes.size());
  for (int position = 0; position < size(); ++position)
    note_uses(position);
}

void Dataflow::run(Draft& draft, std::initializer_list<Pass> passes) {
  Dataflow flow(draft);
  for (const Pass pass : passes) {
    pass(flow);
    if (!flow.insertions_.empty()) flow.make_insertions();
  }
  std::erase_if(draft.nodes, is_removed);
}

void Dataflow::insert_before(int position, Node node) {
  const auto place =
      std::ranges::upper_bound(insertions_, position, {}, &std::pair<int, Node>::first);
  insertions_.emplace(place, position, std::move(node));
}

void Dataflow::make_insertions() {
  std::vector<Node> nodes = std::exchange(draft_.nodes, {});
  auto next = insertions_.begin();
  for (int position = 0; position < std::ssize(nodes); ++position) {
    for (; next != insertions_.end() && next->first == position; ++next)
      draft_.nodes.push_back(std::move(next->second));
    draft_.nodes.push_back(std::move(nodes[position]));
  }
  insertions_.clear();
  index_nodes();
}

bool Dataflow::rewrite(Rule rule) {
  bool has_applied = false;
  for (int position = 0; position < size(); ++position)
    has_applied |= rewrite_at(position, rule);
  return has_applied;
}

bool Dataflow::rewrite_backwards(Rule rule) {
  bool has_applied = false;
  for (int position = size() - 1; position >= 0; --position)
    has_applied |= rewrite_at(position, rule);
  return has_applied;
}

bool Dataflow::rewrite_at(int position, Rule rule) {
  bool has_applied = false;
  while (!is_removed((*this)[position]) && rule(*this, position))
    has_applied = true;
  return has_applied;
}

const Dataflow::Uses& Dataflow::uses_of(const Tensor& tensor) const {
  const auto found = uses_.find(tensor.storage.get());
  return found == uses_.end() ? unused_ : found->second;
}

Dataflow::Uses& Dataflow::uses_to_change(const Tensor& tensor) {
  return uses_.try_emplace(tensor.storage.get(), &memory_).first->second;
}

void Dataflow::note_uses(int position) {
  const Node& node = (*this)[position];
  for_each_input(
      node, [&](const Tensor& input) { insert_once(uses_to_change(input).readers, position); });
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    Uses& uses = uses_to_change(node.outputs[i]);
    insert_once(uses.writers, position);
    if (node.updates_in_place(i)) insert_once(uses.readers, position);
  }
}

Dataflow::Positions Dataflow::users(const Tensor& tensor) const {
  Positions all;
  std::ranges::set_union(readers(tensor), writers(tensor), std::back_inserter(all));
  return all;
}

std::optional<int> Dataflow::producer(const Tensor& tensor, int reader) const {
  const Positions& all = writers(tensor);
  if (!is_temporary(tensor) || all.size() != 1 || all.front() >= reader) return std::nullopt;
  const Node& node = (*this)[all.front()];
  if (node.outputs.size() != 1 || node.updates_in_place(0)) return std::nullopt;
  if (!covers_storage(node.outputs.front())) return std::nullopt;
  return all.front();
}

bool Dataflow::is_written_between(const Tensor& tensor, int first, int last) const {
  const Positions& all = writers(tensor);
  const auto next = std::upper_bound(all.begin(), all.end(), first);
  return next != all.end() && *next < last;
}

bool Dataflow::can_delay(int from, int to) const {
  bool unchanged = true;
  for_each_input((*this)[from], [&](const Tensor& input) {
    unchanged = unchanged && !is_written_between(input, from - 1, to);
  });
  return unchanged;
}

bool Dataflow::try_replace(int position, Node node) {
  if (!draft_.allows(node)) return false;
  replace(position, std::move(node));
  return true;
}

void Dataflow::replace(int position, Node node) {
  forget_uses(position);
  draft_.nodes[position] = std::move(node);
  note_uses(position);
}

void Dataflow::remove(int position) {
  forget_uses(position);
  draft_.nodes[position] = {};
}

void Dataflow::forget_uses(int position) {
  for_each_operand((*this)[position], [&](const Tensor& operand) {
    Uses& uses = uses_to_change(operand);
    erase_if_there(uses.readers, position);
    erase_if_there(uses.writers, position);
  });
}

}  // namespace tenon::core
