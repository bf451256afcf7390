// A capture's optimised work, with its constants and the layout of its arena.
#pragma once

#include <tenon/c/graph.h>

#include <memory>
#include <string>
#include <vector>

#include "core/graph/dependencies.hpp"
#include "core/graph/listing.hpp"

namespace tenon::core {

struct Plan {
  // Of the storages in `recorded`, those without memory are temporaries. They are left that way.
  Plan(Device& device, std::vector<Node> recorded);

  // Adds its kernels and its arena to those of the listing.
  void list_in(Listing& listing) const;
  std::string describe(tenon_plan_format format) const;

  std::vector<Node> nodes;
  std::vector<Dependencies> dependencies;
  std::shared_ptr<Storage> arena;  // The temporaries are views of it. It has no memory yet.
};

}  // namespace tenon::core
