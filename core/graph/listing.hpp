// Plans for people to read.
#pragma once

#include <tenon/c/graph.h>

#include <optional>
#include <string>
#include <vector>

#include "core/graph/dependencies.hpp"

namespace tenon::core {

struct ListedKernel {
  std::string name;
  std::string operands;
  std::optional<int64_t> arena_offset;  // Of its first output, if that lies in the arena.
  Dependencies dependencies;
  bool is_in_loop = false;
  bool is_in_branch = false;
};

struct Listing {
  std::string describe(tenon_plan_format format) const;

  const Device* device;
  std::uint64_t arena_bytes;
  std::vector<ListedKernel> kernels;
};

}  // namespace tenon::core
