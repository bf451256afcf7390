// Settings of the whole library, and profiling ranges.
#pragma once

#include <tenon/c/device.h>
#include <tenon/c/library.h>
#include <tenon/detail/handle.hpp>

#include <cstdint>
#include <string>

namespace tenon {

inline std::string version() {
  return tenon_version();
}

// 0 restores the default.
inline void set_num_threads(int count) {
  check(tenon_set_num_threads(count));
}
inline int get_num_threads() {
  return detail::call<std::int32_t>(tenon_get_num_threads);
}

enum class LogLevel : tenon_log_level {
  trace = TENON_LOG_TRACE,
  debug = TENON_LOG_DEBUG,
  info = TENON_LOG_INFO,
  warning = TENON_LOG_WARNING,
  error = TENON_LOG_ERROR,
  off = TENON_LOG_OFF,
};

// The callback must not throw, fork or call Tenon. Null restores the default.
using LogCallback = void (*)(LogLevel level, const char* text);

inline void set_log_callback(LogCallback callback, LogLevel level = LogLevel::info) {
  const tenon_log_callback forward = [](void* context, tenon_log_level severity, const char* text) {
    reinterpret_cast<LogCallback>(context)(static_cast<LogLevel>(severity), text);
  };
  check(tenon_set_log_callback(callback ? forward : nullptr, reinterpret_cast<void*>(callback),
                               static_cast<tenon_log_level>(level)));
}

// Names a scope of the program's own for a profiler.
class Range {
 public:
  explicit Range(const char* name) noexcept { tenon_range_push(name); }
  explicit Range(const std::string& name) noexcept : Range(name.c_str()) {}
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() { tenon_range_pop(); }
};

}  // namespace tenon
