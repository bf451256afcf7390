// Which nodes must wait for which.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "core/node/node.hpp"

namespace tenon::core {

// The bytes of a storage that a node may touch.
struct Access {
  static constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

  const Storage* storage;
  int64_t begin;
  int64_t end;
  bool writes;
};

using Accesses = std::vector<Access>;
using Dependencies = std::vector<std::int32_t>;

// For each node, its accesses to all but frozen storages. They hold at any sizes, since a symbolic
// view counts as its whole storage.
std::vector<Accesses> find_accesses(std::span<const Node> nodes);

// For each node, the earlier ones that touch the same bytes where either of the two writes them.
// Most that follow from others are left out.
std::vector<Dependencies> find_dependencies(std::span<const Accesses> nodes);

}  // namespace tenon::core
