// Groups a graph's small nodes into a bundle, and gives each its blocks and threads.
#include "backends/cuda_plugin/kernels/bundle/bundle.hpp"

#include <algorithm>
#include <utility>

namespace tenon::cuda {
namespace {

// Times in a chain of kernels on an H100, in nanoseconds.
constexpr int kBundleTime = 1200;
constexpr int kTaskTime = 400;
constexpr int kSumTime = 800;
constexpr int kQuickInstructionTime = 80;
constexpr int kInstructionTime = 300;
constexpr int kGeneratedKernelTime = 800;

int time_as_task(const SmallNode& node) {
  int time = node.task.kind >= TaskKind::kReduce ? kSumTime : kTaskTime;
  for (const ScalarInstruction& instruction : node.instructions) {
    if (instruction.moved_bytes > 0) continue;
    time += instruction.is_arithmetic ? kQuickInstructionTime : kInstructionTime;
  }
  return time;
}

// Programs and copies, which are gathers without indices, have generated kernels.
bool can_be_generated(const Task& task) {
  return task.kind == TaskKind::kElementwise ||
         (task.kind == TaskKind::kGather && task.operand_count == 2);
}

int time_alone(const SmallNode& node) {
  return can_be_generated(node.task) ? kGeneratedKernelTime : kBundleTime + time_as_task(node);
}

}  // namespace

Bundle::Bundle(const GpuInfo& gpu, Nodes nodes, std::size_t first) {
  take(gpu, nodes, first);
  const std::size_t best = best_size();
  if (best == size()) return;
  members_.clear();
  take(gpu, nodes.first(first + best), first);
}

// How many of the first members save most by sharing a kernel. Tasks are interpreted, so they win
// against generated kernels only if they are short or run side by side.
std::size_t Bundle::best_size() const {
  std::vector<int> ends;
  int apart = 0;
  int most_saved = 0;
  std::size_t best = 0;
  for (const Member& member : members_) {
    int start = kBundleTime;
    for (const std::size_t needed : member.needed_members) {
      start = std::max(start, ends[needed]);
    }
    ends.push_back(start + time_as_task(member.node));
    apart += time_alone(member.node);
    const int saved = apart - std::ranges::max(ends);
    if (saved < most_saved) continue;
    most_saved = saved;
    best = ends.size();
  }
  return best;
}

void Bundle::take(const GpuInfo& gpu, Nodes nodes, std::size_t first) {
  for (const tenon_node* node : nodes.subspan(first)) {
    std::vector<std::size_t> needed_members;
    for (const std::size_t earlier : std::span(node->dependencies, node->dependency_count)) {
      if (earlier >= first) needed_members.push_back(earlier - first);
    }
    std::optional<SmallNode> small = as_small_node(gpu, *node);
    if (!small || !try_to_add(std::move(*small), std::move(needed_members))) break;
  }
}

bool Bundle::has_room_for(const SmallNode& node) const {
  std::size_t operands = node.operands.size();
  std::size_t instructions = node.instructions.size();
  for (const Member& member : members_) {
    operands += member.node.operands.size();
    instructions += member.node.instructions.size();
  }
  return size() < BundleParams::kMostTasks && operands <= BundleParams::kMostOperands &&
         instructions <= BundleParams::kMostInstructions;
}

// Blocks cannot wait for each other, so a node and the members that it needs must share one.
bool Bundle::try_to_add(SmallNode node, std::vector<std::size_t> needed_members) {
  if (!has_room_for(node)) return false;
  std::vector<std::size_t> joined_teams{size()};
  for (const std::size_t needed : needed_members) {
    if (node.task.blocks > 1 || members_[needed].node.task.blocks > 1) return false;
    joined_teams.push_back(members_[needed].team);
  }
  members_.push_back({std::move(node), std::move(needed_members), size()});
  for (Member& member : members_) {
    if (std::ranges::count(joined_teams, member.team) > 0) {
      member.team = std::ranges::min(joined_teams);
    }
  }
  return true;
}

// Assigns threads to the tasks of one team. Tasks take the warps in rotation, so that the warps of
// the next task compute their addresses while others work.
void Bundle::place_team(std::size_t team, int first_block, Task* tasks) const {
  int next_thread = 0;
  std::size_t last_wait = team;
  for (std::size_t i = team; i < size(); ++i) {
    if (members_[i].team != team) continue;
    Task& task = tasks[i];
    const auto is_unfinished = [&](std::size_t needed) { return needed >= last_wait; };
    const bool starts_over = next_thread + task.threads > kBundleThreads;
    task.waits = starts_over || std::ranges::any_of(members_[i].needed_members, is_unfinished);
    if (task.waits) last_wait = i;
    task.first_block = first_block;
    task.first_thread = starts_over ? 0 : next_thread;
    next_thread = task.first_thread + task.threads;
  }
}

void Bundle::add_to(CommandList& commands) const {
  BundleParams params{};
  int operands = 0;
  int instructions = 0;
  for (const Member& member : members_) {
    const SmallNode& node = member.node;
    Task& task = params.tasks[params.task_count++] = node.task;
    task.first_operand = operands;
    task.first_instruction = instructions;
    task.instruction_count = static_cast<int>(node.instructions.size());
    std::ranges::copy(node.operands, params.operands + operands);
    std::ranges::copy(node.instructions, params.instructions + instructions);
    operands += task.operand_count;
    instructions += task.instruction_count;
  }

  int blocks = 0;
  for (std::size_t i = 0; i < size(); ++i) {
    if (members_[i].team != i) continue;
    place_team(i, blocks, params.tasks);
    blocks += params.tasks[i].blocks;
  }
  commands.allow_faults();
  commands.add({bundle_kernel(), blocks, kBundleThreads}, params);
}

}  // namespace tenon::cuda
