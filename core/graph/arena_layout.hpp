// Where a program's blocks lie in an arena, and the order that this forces on its nodes.
#pragma once

#include <span>
#include <vector>

#include "core/graph/arena.hpp"
#include "core/graph/program.hpp"

namespace tenon::core {

// Serves every run whose blocks fit their capacities, so that few sizes need a layout of their own.
class ArenaLayout {
 public:
  // A block with no capacity lies outside the arena.
  ArenaLayout(const Program& program, std::vector<std::uint64_t> capacities);

  bool fits(std::span<const std::uint64_t> block_bytes) const;
  // Capacities for a layout that serves these blocks and all that this one does. Those that have
  // been outgrown get room to spare, as they are likely to be again.
  std::vector<std::uint64_t> grown(const Program& program,
                                   std::span<const std::uint64_t> block_bytes) const;

  std::uint64_t bytes() const { return placement_.bytes; }
  bool holds(std::size_t block) const { return capacities_[block] > 0; }
  std::uint64_t offset(std::size_t block) const { return placement_.offsets[block]; }
  // They count from the first node of the same part.
  const Dependencies& dependencies(std::size_t node) const { return dependencies_[node]; }

 private:
  std::vector<std::uint64_t> capacities_;
  Placement placement_;
  std::vector<Dependencies> dependencies_;
};

}  // namespace tenon::core
