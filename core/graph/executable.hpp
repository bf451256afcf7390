// A plan in its backend's own form, ready to launch many times.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/graph/plan.hpp"

namespace tenon::core {

class Executable {
 public:
  explicit Executable(Device& device) : device_(&device) {}

  // Takes the plan's kernels and addresses, in place of any earlier ones. For a GPU that costs far
  // less than a new executable, if the kernels are much the same. `flags` are the ABI's hints.
  void load(const Plan& plan, std::uint64_t flags = 0);
  // The same for a backend that has executables.
  void load(std::span<const tenon_node* const> nodes, std::uint64_t flags);

  // Lets go of the plan's memory, and keeps what a later load can use again.
  void unload() {
    is_loaded_ = false;
    nodes_.clear();
  }
  bool is_loaded() const { return is_loaded_; }

  // It must be loaded, and that plan's memory must be alive.
  void launch(const Stream& stream) const;

 private:
  Device* device_;
  std::shared_ptr<tenon_backend_executable> handle_;
  bool is_loaded_ = false;
  bool launches_handle_ = false;
  std::vector<Node> nodes_;  // Launched one by one, where the backend has no executables.
};

}  // namespace tenon::core
