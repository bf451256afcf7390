// The one exception that the C++ API throws.
#pragma once

#include <tenon/c/library.h>

#include <stdexcept>
#include <string>

namespace tenon {

enum class ErrorCode : tenon_status {
  invalid_argument = TENON_ERROR_INVALID_ARGUMENT,
  out_of_range = TENON_ERROR_OUT_OF_RANGE,
  out_of_memory = TENON_ERROR_OUT_OF_MEMORY,
  unsupported = TENON_ERROR_UNSUPPORTED,
  unavailable = TENON_ERROR_UNAVAILABLE,
  device = TENON_ERROR_DEVICE,
  capture = TENON_ERROR_CAPTURE,
  io = TENON_ERROR_IO,
  format = TENON_ERROR_FORMAT,
  internal = TENON_ERROR_INTERNAL,
  cancelled = TENON_ERROR_CANCELLED,
};

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

// Throws if a call to the C API failed.
inline void check(tenon_status status) {
  if (status != TENON_OK) throw Error(static_cast<ErrorCode>(status), tenon_last_error());
}

}  // namespace tenon
