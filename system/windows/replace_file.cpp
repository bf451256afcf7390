#include <cstddef>
#include <cstring>
#include <utility>
#include <vector>

#include "system/file.hpp"
#include "system/paths.hpp"
#include "system/temporary_name.hpp"
#include "system/windows/win32.hpp"

namespace tenon::system {
namespace {

// What a new file takes over from the one that it replaces.
struct Heritage {
  DWORD attributes = FILE_ATTRIBUTE_NORMAL;
  std::vector<std::byte> security;  // Empty on a file system that has none, such as FAT.
};

std::vector<std::byte> access_list_of(const Descriptor& file) {
  DWORD size = 0;
  GetKernelObjectSecurity(handle_of(file), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<std::byte> security(size);
  if (size > 0 && !GetKernelObjectSecurity(handle_of(file), DACL_SECURITY_INFORMATION,
                                           security.data(), size, &size)) {
    fail_with_last_error();
  }
  return security;
}

// Windows checks the permission first, so a file that is only in use passes.
void require_permission_to_write(const std::wstring& path) {
  const Descriptor file = create_file(path, FILE_WRITE_DATA, kShareAll, OPEN_EXISTING, 0);
  if (!file.is_open() && GetLastError() != ERROR_SHARING_VIOLATION) fail_with_last_error();
}

Heritage heritage_of(const std::wstring& path) {
  constexpr DWORD kKeptAttributes = FILE_ATTRIBUTE_HIDDEN | FILE_ATTRIBUTE_ENCRYPTED;
  if (path.starts_with(LR"(\\.\)")) throw Error("this is not a regular file");  // Such as NUL.
  const Descriptor earlier = open_for_queries(path);
  if (!earlier.is_open()) {
    if (GetLastError() == ERROR_FILE_NOT_FOUND) return {};
    fail_with_last_error();
  }
  if (status_of(earlier).kind != FileKind::regular) throw Error("this is not a regular file");
  const DWORD attributes = GetFileAttributesW(path.c_str());
  if ((attributes & FILE_ATTRIBUTE_READONLY) != 0) throw Error("this file is read-only");
  require_permission_to_write(path);
  return {attributes & kKeptAttributes, access_list_of(earlier)};
}

// A name beside `target`, whose file is removed unless it has been renamed.
struct TemporaryName {
  explicit TemporaryName(const std::string& target)
      : path(native_path(path_beside(target, temporary_name()))) {}
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName() { DeleteFileW(path.c_str()); }

  std::wstring path;
};

// The file has its access list from the start, so that at no step is it open to anyone else.
void write_new_file(const std::wstring& path, Heritage heritage,
                    std::span<const std::string_view> parts) {
  SECURITY_ATTRIBUTES security{.nLength = sizeof security};
  if (!heritage.security.empty()) security.lpSecurityDescriptor = heritage.security.data();
  const Descriptor file =
      create_file(path, GENERIC_WRITE, 0, CREATE_NEW, heritage.attributes, &security);
  if (!file.is_open()) fail_with_last_error();
  std::uint64_t offset = 0;
  for (const std::string_view part : parts) {
    if (!write_at(file, offset, part)) fail_with_last_error();
    offset += part.size();
  }
  if (!FlushFileBuffers(handle_of(file))) fail_with_last_error();
}

// Unlike MoveFileEx, this can replace a file that is open. FAT and network shares refuse it.
bool rename_as_posix_does(const std::wstring& path, const std::wstring& target) {
  // FileRenameInfoEx and its flags, which MinGW's headers lack.
  constexpr auto kRenameWithFlags = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr DWORD kReplaceIfExists = 1;
  constexpr DWORD kPosixSemantics = 2;
  constexpr DWORD kFlags = kReplaceIfExists | kPosixSemantics;

  const std::size_t name_bytes = target.size() * sizeof(wchar_t);
  std::vector<std::byte> request(sizeof(FILE_RENAME_INFO) + name_bytes);
  std::memcpy(request.data(), &kFlags, sizeof kFlags);
  std::memcpy(&request[offsetof(FILE_RENAME_INFO, FileName)], target.data(), name_bytes);
  reinterpret_cast<FILE_RENAME_INFO*>(request.data())->FileNameLength = name_bytes;
  const Descriptor file = create_file(path, DELETE, kShareAll, OPEN_EXISTING, 0);
  return file.is_open() && SetFileInformationByHandle(handle_of(file), kRenameWithFlags,
                                                      request.data(), request.size());
}

}  // namespace

void replace_file(const std::string& path, std::span<const std::string_view> parts) {
  Heritage heritage = heritage_of(native_path(path));
  const std::string destination = destination_of(path);
  const std::wstring target = native_path(destination);
  const TemporaryName temporary(destination);
  write_new_file(temporary.path, std::move(heritage), parts);
  if (rename_as_posix_does(temporary.path, target)) return;
  if (MoveFileExW(temporary.path.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING)) return;
  const DWORD error = GetLastError();
  const bool may_be_open = error == ERROR_ACCESS_DENIED || error == ERROR_SHARING_VIOLATION;
  throw Error((may_be_open ? "the file may be open in a program: " : "") + error_text(error));
}

}  // namespace tenon::system
