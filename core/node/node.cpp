#include "core/node/node.hpp"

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

}  // namespace tenon::core
