#include <algorithm>
#include <utility>

#include "core/graph/dataflow.hpp"
#include "core/graph/passes/passes.hpp"
#include "core/graph/remap.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

using Positions = Dataflow::Positions;

// Keeps the cost linear, for a concatenation of thousands of parts. The later ones are then copied.
constexpr int kMostUsersToCheck = 512;

// Has every one of the users use `to` for `from`, and drops the copy; or else changes nothing.
bool bypass(Dataflow& flow, int copy, const Positions& users, const Tensor& from,
            const Tensor& to) {
  std::vector<std::pair<int, Node>> changes;
  for (const int user : users) {
    if (user == copy) continue;
    auto changed = redirect(flow[user], from, to);
    if (!changed || !flow.draft().allows(*changed)) return false;
    changes.emplace_back(user, std::move(*changed));
  }
  for (auto& [user, node] : changes)
    flow.replace(user, std::move(node));
  flow.remove(copy);
  return true;
}

bool forward_copy(Dataflow& flow, int position) {
  if (!flow[position].is_copy()) return false;
  const Tensor source = flow[position].inputs.front();
  const Tensor target = flow[position].outputs.front();
  const Positions readers = flow.readers(target);
  if (readers.empty() || flow.producer(target, readers.front()) != position) return false;
  if (flow.is_written_between(source, position, readers.back() + 1)) return false;
  return bypass(flow, position, readers, target, source);
}

// Whether a node from `first` to `last`, other than the copy, could notice the target being
// written early or could spoil it for a late reader of the source.
bool is_target_busy(const Dataflow& flow, int copy, int first, int last) {
  const Tensor& target = flow[copy].outputs.front();
  bool busy = false;
  const auto check = [&](const Tensor& operand) { busy = busy || may_overlap(operand, target); };
  for (const Positions* users : {&flow.readers(target), &flow.writers(target)}) {
    auto user = std::ranges::lower_bound(*users, first);
    for (int seen = 0; user != users->end() && *user <= last && !busy; ++user) {
      if (++seen > kMostUsersToCheck) return true;
      if (*user < copy) for_each_operand(flow[*user], check);
      if (*user > copy) for_each_output(flow[*user], check);
    }
  }
  return busy;
}

bool write_in_place_of_copy(Dataflow& flow, int position) {
  if (!flow[position].is_copy()) return false;
  const Tensor source = flow[position].inputs.front();
  const Tensor target = flow[position].outputs.front();
  if (!is_temporary(source) || !covers_storage(source)) return false;
  const Positions& writers = flow.writers(source);
  if (writers.empty() || writers.back() >= position) return false;

  const Positions users = flow.users(source);
  if (is_target_busy(flow, position, users.front(), users.back())) return false;
  return bypass(flow, position, users, source, target);
}

}  // namespace

void forward_copies(Dataflow& flow) {
  flow.rewrite(forward_copy);
}

void write_in_place_of_copies(Dataflow& flow) {
  // Backwards, each node of a chain of copies moves once, straight to the last target. One move can
  // still clear the way for another.
  while (flow.rewrite_backwards(write_in_place_of_copy)) {
  }
}

}  // namespace tenon::core
