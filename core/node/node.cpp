#include "core/node/node.hpp"

#include <algorithm>

namespace tenon::core {

tenon_epilogue* Node::epilogue() {
  const auto find = [](auto& kind_params) -> tenon_epilogue* {
    if constexpr (requires { kind_params.epilogue; }) {
      return &kind_params.epilogue;
    } else {
      return nullptr;
    }
  };
  return std::visit(find, params);
}

bool is_symbolic(const Node& node) {
  bool found = false;
  for_each_operand(node, [&](const Tensor& operand) { found = found || is_symbolic(operand); });
  for_each_node_size(node, [&](Size size) { found = found || size.is_symbolic(); });
  return found;
}

bool grows(const Node& node) {
  bool found = false;
  for_each_node_size(node, [&](Size size) { found = found || size.grows(); });
  return found;
}

bool any_grows(std::span<const Node> nodes) {
  return std::ranges::any_of(nodes, [](const Node& node) { return grows(node); });
}

void fix_sizes(Node& node) {
  for_each_node_size(node, [](Size& size) { size = size.fixed(); });
}

}  // namespace tenon::core
