#include "core/text/generation/stop_filter.hpp"

#include <algorithm>

namespace tenon::core::generation {

std::string StopFilter::add(std::string_view piece) {
  if (has_stopped_) return "";
  held_ += piece;

  std::size_t first_match = std::string::npos;
  for (const std::string& stop : stop_strings_)
    first_match = std::min(first_match, held_.find(stop));
  has_stopped_ = first_match != std::string::npos;
  if (has_stopped_) return flush().substr(0, first_match);

  const auto may_start_at = [&](std::size_t start) {
    const std::string_view tail = std::string_view(held_).substr(start);
    return std::ranges::any_of(stop_strings_,
                               [&](const std::string& stop) { return stop.starts_with(tail); });
  };
  std::size_t length = 0;
  while (length < held_.size() && !may_start_at(length))
    ++length;
  std::string shown = held_.substr(0, length);
  held_.erase(0, length);
  return shown;
}

}  // namespace tenon::core::generation
