// Showing a model's own text on a terminal.
#pragma once

#include <string>
#include <string_view>

namespace tenon::cli {

// The text on one line, with C's escapes for backslashes, control characters and bytes that are not
// UTF-8. Nothing is lost, and nothing is left that a terminal would obey.
std::string printable(std::string_view text);

// The same for each line of a text whose line breaks are meant.
std::string printable_lines(std::string_view text);

// The same for text to be read, which keeps its line breaks, tabs and backslashes.
std::string printable_prose(std::string_view text);

}  // namespace tenon::cli
