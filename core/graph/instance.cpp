#include "core/graph/instance.hpp"

#include <map>

#include "core/graph/fingerprint.hpp"
#include "core/node/needs.hpp"

namespace tenon::core {

Instance::Entry::Entry(const Program& program, const Node& original)
    : node(original), spelt(node, BackendNode::ForQuery()) {
  for_each_node_size(node, [&](Size& size) {
    if (!size.is_plain()) slots.push_back({std::exchange(size, 0), &size});
  });
  for (const std::vector<Tensor>* operands : {&node.inputs, &node.outputs}) {
    for (const Tensor& operand : *operands)
      operand_blocks.push_back(program.block_of(operand.storage.get()));
  }
  workspace_block = program.block_of(node.workspace.storage.get());
}

void Instance::Entry::resize(const SizeValues& sizes) {
  for (const Slot& slot : slots) {
    const Size value = sizes(slot.size);
    if (std::exchange(*slot.value, value) != value) is_accepted = false;
  }
}

bool Instance::Entry::query(const Device& device) {
  const tenon_node& lowered = *spelt.get();
  const Needs needs(device, lowered);
  if (!needs.are_met()) return false;

  workspace_bytes = needs.workspace_bytes();
  packed_bytes.clear();
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const tenon_operand_needs& wanted = needs.input(i);
    if (wanted.packed_format != lowered.inputs[i].packed_format) return false;
    if (wanted.packed_format == 0) continue;
    if (!operand_blocks[i] && wanted.packed_bytes != node.inputs[i].storage->bytes()) return false;
    packed_bytes.push_back(wanted.packed_bytes);
  }
  is_accepted = true;
  return true;
}

Instance::Instance(const Program& program) : program_(program) {
  pointers_.reserve(program.nodes().size());
  std::map<Fingerprint, std::size_t> groups;
  for (const Node& node : program.nodes()) {
    Entry& entry = entries_.emplace_back(program, node);
    pointers_.push_back(entry.spelt.get());
    if (entry.slots.empty()) continue;
    const auto [group, is_new] = groups.emplace(query_fingerprint(node), groups.size());
    if (is_new) symbolic_entries_.emplace_back();
    symbolic_entries_[group->second].push_back(&entry);
  }
}

std::optional<std::vector<std::uint64_t>> Instance::measure(const SizeValues& sizes) {
  std::vector<std::uint64_t> bytes;
  bytes.reserve(program_.blocks().size());
  for (const Program::Block& block : program_.blocks())
    bytes.push_back(sizes(block.bytes));

  for (const EqualEntries& group : symbolic_entries_) {
    Entry& first = *group.front();
    first.resize(sizes);
    if (!first.is_accepted && !first.query(program_.device())) return std::nullopt;
    for (const Entry* entry : group) {
      if (entry->workspace_block) bytes[*entry->workspace_block] = first.workspace_bytes;
      for (std::size_t i = 0; i < first.packed_bytes.size(); ++i) {
        const BlockNumber block = entry->operand_blocks[first.node.packed_inputs[i].index];
        if (block) bytes[*block] = first.packed_bytes[i];
      }
    }
  }
  return bytes;
}

std::span<const tenon_node* const> Instance::bind(const Program::Part& part,
                                                  const Schedule& schedule,
                                                  const ArenaLayout* layout,
                                                  std::span<std::byte* const> addresses) {
  for (std::size_t position = part.first_node; position < part.end_node; ++position) {
    Entry& entry = entries_[position];
    Node& node = entry.node;
    entry.resize(schedule.sizes);
    if (node.is<tenon_pack_params>()) {
      node.outputs.front().shape[0] = schedule.block_bytes[*entry.operand_blocks.back()];
    }

    for (std::size_t i = 0; i < entry.operand_blocks.size(); ++i) {
      const std::size_t input_count = node.inputs.size();
      const Tensor& operand = i < input_count ? node.inputs[i] : node.outputs[i - input_count];
      if (const BlockNumber block = entry.operand_blocks[i]) {
        const int64_t offset = operand.offset.fixed() * operand.element_size();
        entry.spelt.set_address(i, addresses[*block] + offset);
      } else if (operand.defined()) {
        entry.spelt.set_address(i, operand.data());
      }
    }
    if (const BlockNumber block = entry.workspace_block) {
      entry.spelt.set_workspace(addresses[*block], schedule.block_bytes[*block]);
    }
    std::span<const std::int32_t> dependencies;
    if (layout) dependencies = layout->dependencies(position);
    if (part.skipped_nodes > 0) {
      entry.dependencies_in_slice.clear();
      for (const std::int32_t earlier : dependencies) {
        if (earlier < part.skipped_nodes) continue;
        entry.dependencies_in_slice.push_back(earlier - part.skipped_nodes);
      }
      dependencies = entry.dependencies_in_slice;
    }
    entry.spelt.set_dependencies(dependencies);
  }
  return std::span(pointers_).subspan(part.first_node, part.end_node - part.first_node);
}

}  // namespace tenon::core
