#include "core/graph/program.hpp"

#include <algorithm>
#include <utility>

#include "core/graph/constants.hpp"
#include "core/graph/levels.hpp"
#include "core/graph/optimize.hpp"
#include "core/runtime/range.hpp"

namespace tenon::core {
namespace {

constexpr Lifetime kUnused{std::numeric_limits<std::size_t>::max(), 0};

// Moves out the nodes that follow a cache's length, and all that they wait for. The rest is the
// same work at every token, so its executable need not change.
std::vector<Node> take_growing_nodes(std::vector<Node>& nodes) {
  if (!any_grows(nodes)) return {};
  std::vector<bool> is_taken(nodes.size());
  const std::vector<Dependencies> dependencies = find_dependencies(find_accesses(nodes));
  for (std::size_t position = nodes.size(); position-- > 0;) {
    if (!is_taken[position] && !grows(nodes[position])) continue;
    is_taken[position] = true;
    for (const std::int32_t earlier : dependencies[position])
      is_taken[earlier] = true;
  }
  std::vector<Node> taken;
  std::vector<Node> left;
  for (std::size_t position = 0; position < nodes.size(); ++position)
    (is_taken[position] ? taken : left).push_back(std::move(nodes[position]));
  nodes = std::move(left);
  return taken;
}

}  // namespace

Program::Program(Device& device, std::unique_ptr<SymbolTable> symbols, Recording recording,
                 std::vector<ProgramPort> ports)
    : device_(device), symbols_(std::move(symbols)), ports_(std::move(ports)) {
  const Range range("plan");
  std::vector<Stage> stages = split_into_stages(std::move(recording));
  for (Stage& stage : stages) {
    add_stage(std::move(stage.nodes), /*is_alone=*/stages.size() == 1);
    if (stage.back_edge) close_loop(*stage.back_edge);
  }
  for (Node& node : nodes_)
    for_each_node_size(node, [](Size& size) { size = size.simplified(); });
  for (const Size symbol : symbols_->symbols()) {
    if (!symbol.grows()) stable_symbols_.push_back(symbol);
  }
  mark_last_uses(nodes_);
  accesses_ = find_accesses(nodes_);
  if (parts_.size() == 1 && device.is_asynchronous()) cut_into_slices();
  find_blocks();
  stretch_lifetimes();
}

std::optional<std::size_t> Program::block_of(const Storage* storage) const {
  const auto found = block_numbers_.find(storage);
  return found == block_numbers_.end() ? std::nullopt : std::optional(found->second);
}

// Beside loops, each stage is one part, so that a back edge counts both.
void Program::add_stage(std::vector<Node> nodes, bool is_alone) {
  nodes = optimize(device_, std::move(nodes));
  for (Node& node : nodes) {
    // A node that needs no workspace at the traced sizes may need some at others.
    if (is_symbolic(node) && !node.workspace.defined()) {
      node.workspace = temporary({0}, TENON_UINT8, device_);
    }
  }
  std::vector<Node> growing = is_alone ? take_growing_nodes(nodes) : std::vector<Node>();
  if (!growing.empty()) add_part(std::move(growing));
  add_part(std::move(nodes));
}

void Program::add_part(std::vector<Node> nodes) {
  const std::size_t first_level = levels_.empty() ? 0 : levels_.back() + 1;
  for (const std::size_t level : sort_into_levels(nodes))
    levels_.push_back(first_level + level);
  parts_.push_back({nodes_.size(), nodes_.size() + nodes.size(), any_grows(nodes)});
  std::ranges::move(nodes, std::back_inserter(nodes_));
}

void Program::close_loop(const BackEdge& edge) {
  parts_.back().back_edge = edge;
  for (Part& part : std::span(parts_).subspan(edge.start))
    part.is_repeated = true;
}

// Each slice starts with a product, so that no product loses what a backend would fuse after it.
void Program::cut_into_slices() {
  // The device waits for the first slice. Later ones take the host about as long to load as the
  // one before takes to run, if its kernels are small.
  constexpr std::size_t kFirstLength = 4;
  constexpr std::size_t kFullLength = 11;
  std::size_t length = kFirstLength;
  for (std::size_t first = 0; first < nodes_.size(); length = std::min(2 * length, kFullLength)) {
    std::size_t end = first + length;
    while (end < nodes_.size() && !nodes_[end].is_product())
      ++end;
    if (end + kFirstLength > nodes_.size()) end = nodes_.size();
    Part& slice = slices_.emplace_back(parts_.front());
    slice.first_node = first;
    slice.end_node = end;
    slice.skipped_nodes = static_cast<std::int32_t>(first);
    first = end;
  }
}

void Program::find_blocks() {
  for (const ProgramPort& port : ports_) {
    block_numbers_.emplace(port.tensor.storage.get(), blocks_.size());
    blocks_.emplace_back();
    lifetimes_.push_back(kUnused);
  }
  for (std::size_t position = 0; position < nodes_.size(); ++position) {
    for_each_operand(nodes_[position],
                     [&](const Tensor& operand) { note_use(operand, levels_[position]); });
  }
  std::ranges::sort(residents_);
  residents_.erase(std::unique(residents_.begin(), residents_.end()), residents_.end());
  for (const std::shared_ptr<Storage>& storage : residents_)
    resident_bytes_ += storage->bytes();
}

void Program::note_use(const Tensor& operand, std::size_t level) {
  if (operand.storage->has_memory()) return residents_.push_back(operand.storage);
  const auto [entry, is_new] = block_numbers_.emplace(operand.storage.get(), blocks_.size());
  if (is_new) {
    blocks_.emplace_back();
    lifetimes_.push_back(kUnused);
  }
  const Size bytes = operand.storage->size().simplified();
  blocks_[entry->second] = {bytes, bytes.grows()};
  Lifetime& lifetime = lifetimes_[entry->second];
  lifetime = {std::min(lifetime.first_level, level), level};
}

// Ports live to the program's start or end. What a loop keeps between trips lives through it all.
void Program::stretch_lifetimes() {
  const std::size_t last_level = levels_.empty() ? 0 : levels_.back();
  for (std::size_t port = 0; port < ports_.size(); ++port) {
    Lifetime& lifetime = lifetimes_[port];
    const bool is_output = ports_[port].role == ProgramPort::Role::output;
    if (is_output) lifetime.last_level = last_level;
    lifetime.first_level = is_output ? std::min(lifetime.first_level, last_level) : 0;
  }
  for (const Part& part : parts_) {
    if (!part.back_edge) continue;
    const std::size_t first_node = parts_[part.back_edge->start].first_node;
    for (const Node& node : nodes().subspan(first_node, part.end_node - first_node)) {
      for_each_operand(node, [&](const Tensor& operand) {
        const auto block = block_of(operand.storage.get());
        if (!block || is_temporary(operand)) return;
        Lifetime& lifetime = lifetimes_[*block];
        lifetime.first_level = std::min(lifetime.first_level, levels_[first_node]);
        lifetime.last_level = std::max(lifetime.last_level, levels_[part.end_node - 1]);
      });
    }
  }
}

}  // namespace tenon::core
