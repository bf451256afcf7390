// Plans for people to read.
#include <string>

#include "core/graph/plan.hpp"
#include "core/node/describe.hpp"
#include "core/support/error.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

std::string heading(const Plan& plan) {
  return concat(plan.nodes.size(), plan.nodes.size() == 1 ? " kernel on " : " kernels on ",
                plan.arena->device(), ", with an arena of ", format_bytes(plan.arena->bytes()));
}

std::string destination(const Plan& plan, const Node& node) {
  const Tensor& output = node.outputs.front();
  if (output.storage != plan.arena) return "to an output";
  return concat("to arena + ", byte_range(output).begin);
}

std::string as_text(const Plan& plan) {
  std::string text = heading(plan);
  for (std::size_t i = 0; i < plan.nodes.size(); ++i) {
    const Node& node = plan.nodes[i];
    text += concat('\n', i, ": ", kernel_name(node), ' ', operand_summary(node), ", ",
                   destination(plan, node));
    if (!plan.dependencies[i].empty()) text += ", after " + join(plan.dependencies[i], ", ");
  }
  return text;
}

// Labels are left out: all that goes between the quotes is text of our own.
std::string as_graphviz(const Plan& plan) {
  std::string text =
      concat("digraph plan {\n  label=\"", heading(plan), "\";\n  node [shape=box];\n");
  for (std::size_t i = 0; i < plan.nodes.size(); ++i) {
    const Node& node = plan.nodes[i];
    text += concat("  ", i, " [label=\"", kernel_name(node), "\\n", operand_summary(node), "\\n",
                   destination(plan, node), "\"];\n");
    for (const std::int32_t earlier : plan.dependencies[i])
      text += concat("  ", earlier, " -> ", i, ";\n");
  }
  return text + "}\n";
}

}  // namespace

std::string Plan::describe(tenon_plan_format format) const {
  if (format == TENON_PLAN_TEXT) return as_text(*this);
  if (format == TENON_PLAN_GRAPHVIZ) return as_graphviz(*this);
  reject("plan", format, " is not a format");
}

}  // namespace tenon::core
