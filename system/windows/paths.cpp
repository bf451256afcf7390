// MinGW's std::filesystem knows neither links nor \\server\share, so paths are resolved without it.
#include "system/paths.hpp"

#include <algorithm>

#include "system/windows/win32.hpp"

namespace tenon::system {

const char kPathListSeparator = ';';

std::filesystem::path to_path(const std::string& text) {
  return path_to_utf16(text);
}

std::string path_beside(const std::string& path, const std::string& name) {
  const std::size_t drive_length = path.find(':') == 1 ? 2 : 0;
  return path.substr(0, std::max(drive_length, path.find_last_of("/\\") + 1)) + name;
}

// A colon follows a drive's letter, or comes before the name of a file's hidden stream.
bool stays_in_folder(const std::string& path) {
  std::string names = path;
  std::ranges::replace(names, '\\', '/');
  return !names.starts_with('/') && names.find(':') == std::string::npos &&
         ('/' + names + '/').find("/../") == std::string::npos;
}

std::string full_path(const std::string& path) {
  std::string full = to_utf8(absolute_path(path));
  if (full.ends_with('\\') && !full.ends_with(":\\")) full.pop_back();
  return full;
}

// Windows applies `..` before it follows any link. So this resolves as much of the absolute path as
// exists, and appends the rest.
std::string destination_of(const std::string& path) {
  // A share starts with two slashes, of which the first alone would name the current drive.
  constexpr std::size_t kRootLength = 2;
  const std::string full = full_path(path);
  for (std::size_t end = full.size(); end > kRootLength && end != std::string::npos;
       end = full.rfind('\\', end - 1)) {
    const std::string start = full.substr(0, end);
    if (start.ends_with(':')) break;
    const Descriptor existing = open_for_queries(native_path(start));
    std::string resolved = existing.is_open() ? to_utf8(final_path(existing)) : "";
    if (resolved.empty()) continue;
    if (resolved.starts_with(R"(\\?\UNC\)")) resolved.replace(0, 7, R"(\)");
    if (resolved.starts_with(R"(\\?\)")) resolved.erase(0, 4);
    return resolved + full.substr(end);
  }
  return full;
}

}  // namespace tenon::system
