// Nodes and executables that the core makes only for models, offered on public tensors so that
// tests and benchmarks can reach their kernels directly.
#pragma once

#include <tenon/tenon.hpp>

#include <functional>
#include <memory>

namespace tenon::core {
struct Plan;
class Executable;
}  // namespace tenon::core

#pragma GCC visibility push(default)
namespace tenon::internal {

// One attention node, scaled by 1 / sqrt(D). The mask and the key counts may be undefined. A row
// that sees no key gives zeros.
Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask,
              const Tensor& key_counts, bool causal);

void append_at(const Tensor& target, int axis, const Tensor& start, const Tensor& x);

// The optimised nodes of `work`, with their arena. Its results must go to tensors that exist.
std::shared_ptr<core::Plan> plan(Device device, const std::function<void()>& work);

// Asks the backend about each node of the plan, as choosing kernels for new sizes does.
void query(const core::Plan& plan);

std::shared_ptr<core::Executable> executable(Device device);
void load(core::Executable& executable, const core::Plan& plan, bool is_transient);
// On the device's current stream. The plan must outlive the work.
void launch(const core::Executable& executable, Device device);

}  // namespace tenon::internal
#pragma GCC visibility pop
