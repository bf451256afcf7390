// A plan in its backend's own form, ready to launch many times.
#pragma once

#include <utility>

#include "core/graph/plan.hpp"
#include "core/graph/spare_executable.hpp"

namespace tenon::core {

// Launches the nodes one by one where the backend has no executables.
class Executable {
 public:
  // The plan outlives it. A spare, which may be null, is of the same device.
  Executable(Device& device, const Plan& plan, SpareExecutable spare);

  SpareExecutable retire() && { return std::move(handle_); }

  // The plan's addresses have changed. Several changes cost one update, at the next launch.
  void invalidate() { is_stale_ = true; }

  void launch(const Stream& stream);

 private:
  void update();

  Device& device_;
  const Plan& plan_;
  SpareExecutable handle_;
  bool is_stale_ = false;
};

}  // namespace tenon::core
