// The executables that one caller keeps for a program, and the choice of which sizes deserve them.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/graph/arena_layout.hpp"
#include "core/graph/executable.hpp"
#include "core/graph/schedule.hpp"

namespace tenon::core {

// An executable for each part of a program, and the memory that they were loaded with.
struct Variant {
  std::vector<Executable> executables;
  std::shared_ptr<const ArenaLayout> layout;
  std::vector<std::byte*> addresses;  // Of each block. Empty while nothing is loaded.
};

// Making an executable, such as a CUDA graph, costs more than several launches of its nodes. So
// sizes get a variant only once they have come three times in a row, or often.
class Variants {
 public:
  // It keeps at most `limit` variants, and fewer of a large program.
  Variants(const Program& program, std::size_t limit);

  // Counts a run. Null if its nodes are better launched as they are.
  Variant* find(const Schedule& schedule);

 private:
  struct Record {
    std::int64_t meetings = 0;
    std::int64_t runs_in_a_row = 0;
    std::uint64_t last_run = 0;
    std::unique_ptr<Variant> variant;
  };

  std::unique_ptr<Variant> make_variant();

  std::size_t limit_;
  std::size_t count_ = 0;
  std::uint64_t runs_ = 0;
  std::uint64_t last_made_ = 0;  // The run that last got a variant.
  std::vector<int64_t> key_;     // Reused between calls.
  // By the values of the stable symbols, so that all the lengths of a cache share a variant.
  std::map<std::vector<int64_t>, Record> records_;
};

}  // namespace tenon::core
