// Errors are exceptions inside a backend, and a status with a message at its edge.
#pragma once

#include <cstdint>
#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>

#include <tenon/plugin.h>

namespace tenon::backend {

class Failure : public std::runtime_error {
 public:
  Failure(tenon_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  tenon_status status() const { return status_; }

 private:
  tenon_status status_;
};

// The error for an index that the node with this label found outside a dimension.
inline Failure index_failure(const std::string& label, std::int64_t index, std::int64_t size) {
  return {TENON_ERROR_OUT_OF_RANGE, label + ": index " + std::to_string(index) +
                                        " is out of range for a dimension of size " +
                                        std::to_string(size)};
}

// Writes the text to `error`, unless that is null, and returns the status.
inline tenon_status report(tenon_message* error, tenon_status status, const char* text) {
  if (error != nullptr) std::snprintf(error->text, sizeof error->text, "%s", text);
  return status;
}

// Runs `body`, and turns whatever it throws into a status and a message.
template <class Body>
tenon_status guard(tenon_message* error, Body&& body) noexcept {
  try {
    body();
    return TENON_OK;
  } catch (const Failure& failure) {
    return report(error, failure.status(), failure.what());
  } catch (const std::bad_alloc&) {
    return report(error, TENON_ERROR_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& exception) {
    return report(error, TENON_ERROR_INTERNAL, exception.what());
  } catch (...) {
    return report(error, TENON_ERROR_INTERNAL, "unknown exception");
  }
}

}  // namespace tenon::backend
