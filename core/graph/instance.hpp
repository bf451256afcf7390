// One caller's copy of a program's nodes, in the ABI's form.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "core/graph/arena_layout.hpp"
#include "core/graph/schedule.hpp"
#include "core/node/backend_node.hpp"

namespace tenon::core {

// Taking on other sizes or addresses overwrites a few numbers, and allocates nothing.
class Instance {
 public:
  // The program must live for as long as this is used.
  explicit Instance(const Program& program);

  // The bytes of each block at these sizes. Nothing if the backend would then want a node in
  // another form than the program has.
  std::optional<std::vector<std::uint64_t>> measure(const SizeValues& sizes);

  // Gives a part's nodes the schedule's sizes, and an address for each block. The layout gives
  // their dependencies, and is null if they are launched one by one. The result is good until the
  // next call of either function, and while the layout lives.
  std::span<const tenon_node* const> bind(const Program::Part& part, const Schedule& schedule,
                                          const ArenaLayout* layout,
                                          std::span<std::byte* const> addresses);

  // With the sizes that it was last given.
  const Node& node(std::size_t position) const { return entries_[position].node; }

 private:
  using BlockNumber = std::optional<std::size_t>;

  // A symbolic size of the program's, and where its value goes.
  struct Slot {
    Size size;
    Size* value;
  };

  struct Entry {
    Entry(const Program& program, const Node& original);

    void resize(const SizeValues& sizes);
    bool query(const Device& device);

    Node node;
    BackendNode spelt;
    std::vector<Slot> slots;
    std::vector<BlockNumber> operand_blocks;
    BlockNumber workspace_block;
    std::vector<std::int32_t> dependencies_in_slice;

    // The backend's answer, at the sizes that the node has now.
    bool is_accepted = false;
    std::uint64_t workspace_bytes = 0;
    std::vector<std::uint64_t> packed_bytes;  // For each packed input.
  };

  // A model's layers are alike, so the backend is asked about only the first of equal nodes.
  using EqualEntries = std::vector<Entry*>;

  const Program& program_;
  std::deque<Entry> entries_;
  std::vector<EqualEntries> symbolic_entries_;
  std::vector<const tenon_node*> pointers_;
};

}  // namespace tenon::core
