// The host half of a bundle (see params.hpp): which nodes can join one, and how they are grouped.
#pragma once

#include <optional>
#include <vector>

#include "backends/cuda_plugin/kernels/bundle/params.hpp"
#include "backends/cuda_plugin/kernels/command_list.hpp"

namespace tenon::cuda {

struct SmallNode {
  Task task;  // Its blocks, threads and offsets within a bundle are not yet assigned.
  std::vector<TaskOperand> operands;
  std::vector<ScalarInstruction> instructions;
};

// Empty unless a task can do the node's work, with at most a block on each multiprocessor.
std::optional<SmallNode> as_small_node(const GpuInfo& gpu, const tenon_node& node);

class Bundle {
 public:
  // Takes nodes[first] and as many after it as are quickest in one kernel: perhaps none.
  Bundle(const GpuInfo& gpu, Nodes nodes, std::size_t first);

  std::size_t size() const { return members_.size(); }

  void add_to(CommandList& commands) const;

 private:
  struct Member {
    SmallNode node;
    std::vector<std::size_t> needed_members;
    // Members that depend on each other form a team, and share a block. This is the index of the
    // team's first member.
    std::size_t team;
  };

  void take(const GpuInfo& gpu, Nodes nodes, std::size_t first);
  std::size_t best_size() const;
  bool has_room_for(const SmallNode& node) const;
  bool try_to_add(SmallNode node, std::vector<std::size_t> needed_members);
  void place_team(std::size_t team, int first_block, Task* tasks) const;

  std::vector<Member> members_;
};

}  // namespace tenon::cuda
