#include "system/paths.hpp"

#include <algorithm>
#include <filesystem>

namespace tenon::system {

namespace fs = std::filesystem;

const char kPathListSeparator = ':';

fs::path to_path(const std::string& text) {
  return text;
}

// Not with std::filesystem::path, whose `/` can crash in GCC 12 if an allocation fails.
std::string path_beside(const std::string& path, const std::string& name) {
  return path.substr(0, path.rfind('/') + 1) + name;
}

bool stays_in_folder(const std::string& path) {
  const fs::path names(path);
  return !names.is_absolute() && std::find(names.begin(), names.end(), "..") == names.end();
}

std::string full_path(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  const fs::path resolved =
      fs::is_regular_file(absolute, error)
          ? fs::weakly_canonical(absolute.parent_path(), error) / absolute.filename()
          : fs::weakly_canonical(absolute, error);
  return error ? absolute : resolved;
}

// A name at a time, because a `..` can come back from a folder that does not exist yet to a link
// that does.
std::string destination_of(const std::string& path) {
  const fs::path names(path);
  fs::path resolved = names.is_absolute() ? fs::path() : fs::current_path();
  for (const fs::path& name : names) {
    // What cannot be resolved cannot be written either, and saving says why.
    std::error_code error;
    const fs::path next = fs::weakly_canonical(resolved / name, error);
    resolved = error ? resolved / name : next;
  }
  return resolved;
}

}  // namespace tenon::system
