// Saving a file in one step.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tenon::core {

// Writes the parts, one after another, to a temporary file that is then renamed, so a failure
// leaves any earlier file as it was. Like an ordinary write, this follows symbolic links, needs
// permission to write to the earlier file, and keeps who may read it. Unlike one, it leaves the
// earlier contents to the file's other hard links and to whoever has it open.
void replace_file(const std::string& path, std::span<const std::string_view> parts);

}  // namespace tenon::core
