#include "core/graph/arena_layout.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

namespace tenon::core {

ArenaLayout::ArenaLayout(const Program& program, std::vector<std::uint64_t> capacities)
    : capacities_(std::move(capacities)),
      placement_(place_blocks(capacities_, program.lifetimes())) {
  std::vector<Accesses> accesses(program.accesses().begin(), program.accesses().end());
  for (Accesses& of_node : accesses) {
    for (Access& access : of_node) {
      const auto block = program.block_of(access.storage);
      if (!block || !holds(*block)) continue;
      const auto start = static_cast<int64_t>(offset(*block));
      const auto end = std::min(access.end, static_cast<int64_t>(capacities_[*block]));
      access = {nullptr, start + access.begin, start + end, access.writes};
    }
  }
  for (const Program::Part& part : program.parts()) {
    const auto own = std::span(accesses).subspan(part.first_node, part.end_node - part.first_node);
    std::ranges::move(find_dependencies(own), std::back_inserter(dependencies_));
  }
}

bool ArenaLayout::fits(std::span<const std::uint64_t> block_bytes) const {
  return std::ranges::equal(block_bytes, capacities_, std::less_equal());
}

std::vector<std::uint64_t> ArenaLayout::grown(const Program& program,
                                              std::span<const std::uint64_t> block_bytes) const {
  constexpr std::uint64_t kLeastGrowth = 4096;
  std::vector<std::uint64_t> capacities = capacities_;
  for (std::size_t block = 0; block < capacities.size(); ++block) {
    const std::uint64_t bytes = block_bytes[block];
    if (bytes <= capacities[block]) continue;
    const bool doubles = program.blocks()[block].grows;
    capacities[block] = bytes + (doubles ? std::max(bytes, kLeastGrowth) : bytes / 8);
  }
  return capacities;
}

}  // namespace tenon::core
