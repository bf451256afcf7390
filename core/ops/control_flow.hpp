// Loops and branches that a tensor decides. Their bodies give results by writing in place.
#pragma once

#include <functional>
#include <string_view>

#include "core/tensor/tensor.hpp"

namespace tenon::core {

// Eager calls read the predicate and call the bodies as C++ would. A capture records the body and
// each branch once, as a Region, and the condition before the loop and again after its body.
void while_loop(const std::function<Tensor()>& condition, const std::function<void()>& body);
void cond(const Tensor& predicate, const std::function<void()>& if_true,
          const std::function<void()>& if_false);

// Waits for a predicate, and reads it.
bool holds_true(const Tensor& predicate);

// A tape cannot follow a path that is decided only when the capture is replayed.
void forbid_differentiated_region(std::string_view op);

}  // namespace tenon::core
