#include "system/folder.hpp"

#include <algorithm>
#include <memory>

#include "system/paths.hpp"
#include "system/windows/win32.hpp"

namespace tenon::system {
namespace {

std::optional<FileStatus> status_at(const std::string& path) {
  const Descriptor file = open_for_queries(native_path(path));
  if (!file.is_open()) return std::nullopt;
  return status_of(file);
}

}  // namespace

std::optional<FileKind> kind_at(const std::string& path) {
  const std::optional<FileStatus> status = status_at(path);
  if (!status) return std::nullopt;
  return status->kind;
}

bool has_entry(const std::string& path) {
  return GetFileAttributesW(native_path(path).c_str()) != INVALID_FILE_ATTRIBUTES;
}

// Whole versions are compared, since some network shares give all their files one index.
bool is_same_file(const std::string& first, const std::string& second) {
  const std::optional<FileStatus> a = status_at(first);
  const std::optional<FileStatus> b = status_at(second);
  return a && b && a->kind != FileKind::other && a->version == b->version;
}

void require_folder(const std::string& path) {
  const std::wstring native = native_path(path);
  const DWORD attributes = GetFileAttributesW(native.c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES) fail_with_last_error("not a folder: ");
  if ((attributes & FILE_ATTRIBUTE_DIRECTORY) == 0) throw Error("this is not a folder");
}

std::vector<std::string> names_in(const std::string& folder) {
  WIN32_FIND_DATAW entry{};
  const HANDLE search = FindFirstFileW(native_path(folder + "\\*").c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) return {};
  const std::unique_ptr<void, decltype(&FindClose)> closer(search, FindClose);
  std::vector<std::string> names;
  do {
    const std::string name = to_utf8(entry.cFileName);
    if (name != "." && name != "..") names.push_back(name);
  } while (FindNextFileW(search, &entry));
  std::ranges::sort(names);
  return names;
}

void make_folders(const std::string& path) {
  const std::string folder = full_path(path);
  const std::wstring native = native_path(folder);
  if (CreateDirectoryW(native.c_str(), nullptr)) return;
  DWORD error = GetLastError();
  const std::string parent = path_beside(folder, "");
  if (error == ERROR_PATH_NOT_FOUND && parent != folder) {
    make_folders(parent);
    if (CreateDirectoryW(native.c_str(), nullptr)) return;
    error = GetLastError();
  }
  if (kind_at(folder) != FileKind::directory) throw Error(error_text(error));
}

}  // namespace tenon::system
