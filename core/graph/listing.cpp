#include "core/graph/listing.hpp"

#include "core/support/error.hpp"

namespace tenon::core {
namespace {

std::string heading(const Listing& listing) {
  const std::size_t count = listing.kernels.size();
  return concat(count, count == 1 ? " kernel on " : " kernels on ", *listing.device,
                ", with an arena of ", format_bytes(listing.arena_bytes));
}

std::string destination(const ListedKernel& kernel) {
  const std::string place =
      kernel.arena_offset ? concat("to arena + ", *kernel.arena_offset) : "to an output";
  return concat(place, kernel.is_in_loop ? ", in a loop" : "",
                kernel.is_in_branch ? ", in a branch" : "");
}

std::string as_text(const Listing& listing) {
  std::string text = heading(listing);
  for (std::size_t i = 0; i < listing.kernels.size(); ++i) {
    const ListedKernel& kernel = listing.kernels[i];
    text += concat('\n', i, ": ", kernel.name, ' ', kernel.operands, ", ", destination(kernel));
    if (!kernel.dependencies.empty()) text += ", after " + join(kernel.dependencies, ", ");
  }
  return text;
}

// Labels are left out: all that goes between the quotes is text of our own.
std::string as_graphviz(const Listing& listing) {
  std::string text =
      concat("digraph plan {\n  label=\"", heading(listing), "\";\n  node [shape=box];\n");
  for (std::size_t i = 0; i < listing.kernels.size(); ++i) {
    const ListedKernel& kernel = listing.kernels[i];
    text += concat("  ", i, " [label=\"", kernel.name, "\\n", kernel.operands, "\\n",
                   destination(kernel), "\"];\n");
    for (const std::int32_t earlier : kernel.dependencies)
      text += concat("  ", earlier, " -> ", i, ";\n");
  }
  return text + "}\n";
}

}  // namespace

std::string Listing::describe(tenon_plan_format format) const {
  if (format == TENON_PLAN_TEXT) return as_text(*this);
  if (format == TENON_PLAN_GRAPHVIZ) return as_graphviz(*this);
  reject("plan", format, " is not a format");
}

}  // namespace tenon::core
