// Devices, and the report that says why each plugin was or was not usable.
#pragma once

#include <tenon/c/device.h>
#include <tenon/detail/handle.hpp>

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

namespace tenon {

using MemoryUsage = tenon_memory_usage;

class Device {
 public:
  // The CPU.
  Device() : Device("cpu") {}

  // "cpu", "cuda", "cuda:1" and so on. Throws, with the reason, if that device cannot be used.
  explicit Device(const std::string& name)
      : handle_(detail::call<tenon_device*>(tenon_device_get, name.c_str())) {}

  static Device from_handle(tenon_device* handle) noexcept { return {handle, FromHandle{}}; }

  static Device cpu() { return {}; }

  // The first usable device of any plugin, or else the CPU.
  static Device best() { return from_handle(detail::call<tenon_device*>(tenon_device_best)); }

  // Every usable device, the CPU first.
  static std::vector<Device> all() {
    std::vector<Device> devices;
    for (tenon_device* handle : detail::call_for_list<tenon_device*>(tenon_device_list)) {
      devices.push_back(from_handle(handle));
    }
    return devices;
  }

  std::string name() const { return detail::call<const char*>(tenon_device_name, handle_); }
  std::string description() const {
    return detail::call<const char*>(tenon_device_description, handle_);
  }
  bool is_cpu() const { return *this == cpu(); }

  // Waits for all of Tenon's streams on this device.
  void synchronize() const { check(tenon_device_synchronize(handle_)); }

  MemoryUsage memory() const { return detail::call<MemoryUsage>(tenon_device_memory, handle_); }
  // 0 lifts the limit.
  void set_memory_limit(std::uint64_t bytes) const {
    check(tenon_device_set_memory_limit(handle_, bytes));
  }
  // Gives reserved memory that is not in use back to the system.
  void trim() const { check(tenon_device_trim(handle_)); }

  tenon_device* handle() const noexcept { return handle_; }

  friend bool operator==(Device a, Device b) noexcept { return a.handle_ == b.handle_; }
  friend bool operator!=(Device a, Device b) noexcept { return a.handle_ != b.handle_; }
  friend std::ostream& operator<<(std::ostream& out, Device device) { return out << device.name(); }

 private:
  struct FromHandle {};
  Device(tenon_device* handle, FromHandle) noexcept : handle_(handle) {}

  tenon_device* handle_;
};

enum class PluginState : tenon_plugin_state {
  in_use = TENON_PLUGIN_IN_USE,
  absent = TENON_PLUGIN_ABSENT,
  rejected = TENON_PLUGIN_REJECTED,
  superseded = TENON_PLUGIN_SUPERSEDED,
};

struct PluginAttempt {
  PluginState state;
  std::string path;
  std::string backend;
  std::string message;
};

// A folder or a single file, searched before the usual places.
inline void add_plugin_path(const std::string& path) {
  check(tenon_add_plugin_path(path.c_str()));
}

// Loads the plugins, and says what came of each place tried.
inline std::vector<PluginAttempt> plugin_report() {
  std::vector<PluginAttempt> report;
  for (const auto& attempt : detail::call_for_list<tenon_plugin_attempt>(tenon_plugin_report)) {
    report.push_back(
        {static_cast<PluginState>(attempt.state), attempt.path, attempt.backend, attempt.message});
  }
  return report;
}

}  // namespace tenon
