#include "system/folder.hpp"

#include <algorithm>
#include <filesystem>

#include "system/linux/posix.hpp"

namespace tenon::system {

namespace fs = std::filesystem;

std::optional<FileKind> kind_at(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return kind_of(status);
}

bool has_entry(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0;
}

bool is_same_file(const std::string& first, const std::string& second) {
  std::error_code absent;
  return fs::equivalent(first, second, absent);
}

void require_folder(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) fail_with_errno("not a folder: ");
  if (!S_ISDIR(status.st_mode)) throw Error("this is not a folder");
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

void make_folders(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw Error(error.message());
}

}  // namespace tenon::system
