// Dispatch: every op's nodes pass through here, into a recording or onto a stream.
#pragma once

#include <string_view>

#include "core/node/node.hpp"

namespace tenon::core {

// Checks that the operands share a device. Does nothing more if the node has no elements to make.
void dispatch(Node node);

// Launches on the current stream, whether or not the thread is recording. Outputs that have no
// memory yet are given some.
void run_now(Node node);

// For ops that write to a tensor of the caller's.
void check_target(std::string_view op, const Tensor& target);

void require_floating(std::string_view op, const Tensor& x);
// Passes if `b` is left out.
void require_same_type(std::string_view op, const Tensor& a, const Tensor& b);

}  // namespace tenon::core
