#include "system/windows/win32.hpp"

#include <array>

namespace tenon::system {

std::wstring to_utf16(std::string_view text) {
  const int size = static_cast<int>(text.size());
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string to_utf8(std::wstring_view text) {
  constexpr int kMostBytesPerUnit = 3;
  const int size = static_cast<int>(text.size());
  std::string narrow(text.size() * kMostBytesPerUnit, '\0');
  narrow.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), size, narrow.data(),
                                    size * kMostBytesPerUnit, nullptr, nullptr));
  return narrow;
}

std::wstring path_to_utf16(const std::string& path) {
  std::wstring wide = to_utf16(path);
  if (to_utf8(wide) != path) {
    throw Error("the path is not UTF-8; convert it from the ANSI code page, or from UTF-16");
  }
  return wide;
}

std::wstring absolute_path(const std::string& path) {
  const std::wstring wide = path_to_utf16(path);
  return get_text([&](wchar_t* buffer, DWORD size) {
    return GetFullPathNameW(wide.c_str(), size, buffer, nullptr);
  });
}

std::wstring native_path(const std::string& path) {
  // A new folder's path must leave room for a name of 8 + 3 letters.
  constexpr std::size_t kPlainPathLimit = MAX_PATH - 12;
  std::wstring absolute = absolute_path(path);
  const bool is_verbatim = absolute.starts_with(LR"(\\?\)") || absolute.starts_with(LR"(\\.\)");
  if (absolute.size() < kPlainPathLimit || is_verbatim) return absolute;
  const bool is_on_share = absolute.starts_with(LR"(\\)");
  return is_on_share ? LR"(\\?\UNC)" + absolute.substr(1) : LR"(\\?\)" + absolute;
}

std::string error_text(DWORD code) {
  constexpr DWORD kOneLine =
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  std::array<wchar_t, 512> buffer{};
  const DWORD length =
      FormatMessageW(kOneLine, nullptr, code, 0, buffer.data(), buffer.size(), nullptr);
  std::string text = to_utf8({buffer.data(), length});
  text.erase(text.find_last_not_of(". \r\n") + 1);
  // The words are in the user's language, so the number is what others can look up.
  return text + (text.empty() ? "" : " ") + "(Windows error " + std::to_string(code) + ")";
}

void fail_with_last_error(const char* prefix) {
  const std::string reason = error_text(GetLastError());
  throw Error(prefix + reason);
}

Descriptor create_file(const std::wstring& path, DWORD access, DWORD sharing, DWORD disposition,
                       DWORD flags, SECURITY_ATTRIBUTES* security) {
  const HANDLE handle =
      CreateFileW(path.c_str(), access, sharing, security, disposition, flags, nullptr);
  return Descriptor(reinterpret_cast<std::intptr_t>(handle));
}

Descriptor open_for_queries(const std::wstring& path) {
  return create_file(path, FILE_READ_ATTRIBUTES | READ_CONTROL, kShareAll, OPEN_EXISTING,
                     FILE_FLAG_BACKUP_SEMANTICS);
}

std::wstring final_path(const Descriptor& file) {
  return get_text([&](wchar_t* buffer, DWORD size) {
    return GetFinalPathNameByHandleW(handle_of(file), buffer, size, FILE_NAME_NORMALIZED);
  });
}

}  // namespace tenon::system
