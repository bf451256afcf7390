// Ending a stream of text at a stop string.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace tenon::core::generation {

// No part of a stop string passes, so text that may be the start of one is held back.
class StopFilter {
 public:
  // The strings are not empty, and outlive the filter.
  explicit StopFilter(std::span<const std::string> stop_strings) : stop_strings_(stop_strings) {}

  // Gives the text that can now be shown.
  std::string add(std::string_view piece);
  // Gives what was held back, at the end of the stream.
  std::string flush() { return std::exchange(held_, {}); }

  bool has_stopped() const { return has_stopped_; }

 private:
  std::span<const std::string> stop_strings_;
  std::string held_;
  bool has_stopped_ = false;
};

}  // namespace tenon::core::generation
