// A program at one set of sizes.
#pragma once

#include <memory>
#include <vector>

#include "core/graph/program.hpp"

namespace tenon::core {

// The sizes have passed the program's guards, and the backend has accepted every node at them. It
// holds no tensor memory and never changes, so runs may share it.
struct Schedule {
  std::shared_ptr<const Program> program;
  SizeValues sizes;
  std::vector<std::uint64_t> block_bytes;

  // Roughly the memory that it takes itself.
  std::size_t footprint() const {
    return sizeof(Schedule) + (sizes.count() + block_bytes.size()) * sizeof(int64_t);
  }
};

}  // namespace tenon::core
