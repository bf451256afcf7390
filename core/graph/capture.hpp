// Turning the ops that a thread calls into a graph.
#pragma once

#include <memory>

#include "core/graph/graph.hpp"
#include "core/node/recording.hpp"

namespace tenon::core {

void begin_capture(Device& device);

// Storages made since begin_capture() that any tensor still refers to become the outputs.
std::shared_ptr<Graph> end_capture();

void abort_capture() noexcept;

inline bool is_capturing() {
  return current_recording() != nullptr;
}

}  // namespace tenon::core
