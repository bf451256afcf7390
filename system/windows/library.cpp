#include "system/library.hpp"

#include <cstddef>
#include <locale>

#include "system/folder.hpp"
#include "system/paths.hpp"
#include "system/windows/win32.hpp"

namespace tenon::system {
namespace {

constexpr DWORD kSafeFolders = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;

// Null on failure. Windows would otherwise report a damaged file in a dialog box, and wait.
HMODULE load_quietly(const std::wstring& path, DWORD flags) {
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
  const HMODULE module = LoadLibraryExW(path.c_str(), nullptr, flags);
  const DWORD error = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  SetLastError(error);
  return module;
}

template <class T>
bool read_struct(const Descriptor& file, std::uint64_t offset, T& value) {
  return read_at(file, offset, std::as_writable_bytes(std::span(&value, 1)));
}

enum class Image { whole, cut_off, for_another_processor, none };

Image examine_image(const Descriptor& file, std::uint64_t size) {
  IMAGE_DOS_HEADER stub{};
  if (!read_struct(file, 0, stub) || stub.e_magic != IMAGE_DOS_SIGNATURE) return Image::none;
  const std::uint64_t start = static_cast<DWORD>(stub.e_lfanew);
  IMAGE_NT_HEADERS headers{};
  if (!read_struct(file, start, headers)) return Image::cut_off;
  if (headers.Signature != IMAGE_NT_SIGNATURE) return Image::none;
  if (headers.FileHeader.Machine != IMAGE_FILE_MACHINE_AMD64) return Image::for_another_processor;

  const std::uint64_t sections =
      start + offsetof(IMAGE_NT_HEADERS, OptionalHeader) + headers.FileHeader.SizeOfOptionalHeader;
  for (std::uint64_t i = 0; i < headers.FileHeader.NumberOfSections; ++i) {
    IMAGE_SECTION_HEADER section{};
    if (!read_struct(file, sections + i * sizeof section, section) ||
        std::uint64_t{section.PointerToRawData} + section.SizeOfRawData > size) {
      return Image::cut_off;
    }
  }
  return Image::whole;
}

bool is_within_reach(const std::string& dependency, const std::string& dependent) {
  if (has_entry(path_beside(dependent, dependency))) return true;
  const HMODULE module = load_quietly(to_utf16(dependency), kSafeFolders);
  if (module != nullptr) FreeLibrary(module);
  return module != nullptr;
}

// Windows does not say which dependency it missed, so this looks for each. Only for a file whose
// imports the system has already read, and so found well-formed.
std::string find_missing_dependency(const std::string& path) {
  constexpr std::uintptr_t kHandleFlags = 3;
  std::string missing;
  const HMODULE image = load_quietly(native_path(path), LOAD_LIBRARY_AS_IMAGE_RESOURCE);
  if (image == nullptr) return missing;
  const auto* base =
      reinterpret_cast<const char*>(reinterpret_cast<std::uintptr_t>(image) & ~kHandleFlags);
  const auto* stub = reinterpret_cast<const IMAGE_DOS_HEADER*>(base);
  const auto* headers = reinterpret_cast<const IMAGE_NT_HEADERS*>(base + stub->e_lfanew);
  const DWORD table =
      headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
  const auto* entry = reinterpret_cast<const IMAGE_IMPORT_DESCRIPTOR*>(base + table);
  for (; table != 0 && entry->Name != 0 && missing.empty(); ++entry) {
    if (!is_within_reach(base + entry->Name, path)) missing = base + entry->Name;
  }
  FreeLibrary(image);
  return missing;
}

}  // namespace

std::string library_file_name(std::string_view name) {
  return std::string(name) + ".dll";
}

bool is_library_file_name(std::string_view file_name, std::string_view prefix) {
  std::string name(file_name);
  for (char& letter : name) {
    letter = std::tolower(letter, std::locale::classic());
  }
  return name.starts_with(prefix) && name.ends_with(".dll");
}

void check_library_file(const std::string& path) {
  std::uint64_t size = 0;
  Image image = Image::none;
  try {
    const Descriptor file = open_for_reading(path);
    size = status_of(file).version.size;
    image = examine_image(file, size);
  } catch (const Error& error) {
    throw Error(std::string("cannot be read: ") + error.what());
  }
  switch (image) {
    case Image::whole: return;
    case Image::cut_off:
      throw Error("is cut off after " + std::to_string(size) + " bytes; copy it again");
    case Image::for_another_processor:
      throw Error("is not for x86-64; replace it with a plugin built for this system");
    case Image::none:
      throw Error("is not a shared library; replace it with a plugin built for this system");
  }
}

Library Library::open(const std::string& path) {
  const std::wstring native = native_path(path);
  const HMODULE module = load_quietly(native, kSafeFolders | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
  if (module != nullptr) return Library(module);
  const DWORD error = GetLastError();
  if (error == ERROR_PROC_NOT_FOUND) throw DependencyError(error_text(error));
  // Windows gives this whichever file is at fault, in words that have "%1" for its name.
  if (error == ERROR_BAD_EXE_FORMAT) {
    throw Error(path + ": this, or a library that it needs, is damaged or not for x86-64");
  }
  if (error != ERROR_MOD_NOT_FOUND) throw Error(path + ": " + error_text(error));
  const std::string missing = find_missing_dependency(path);
  throw DependencyError((missing.empty() ? "" : missing + ": ") + error_text(error));
}

Library Library::open_installed(const char* file_name) {
  const std::wstring name = to_utf16(file_name);
  const HMODULE module = load_quietly(name, LOAD_LIBRARY_SEARCH_SYSTEM32);
  if (module != nullptr) return Library(module);
  const DWORD error = GetLastError();
  throw Error(file_name + (": " + error_text(error)));
}

void Library::close() const {
  FreeLibrary(static_cast<HMODULE>(handle_));
}

void* Library::address_of(const char* name) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

void preload_library(const char* file_name) {
  load_quietly(to_utf16(file_name), LOAD_LIBRARY_SEARCH_SYSTEM32);
}

std::string library_holding(const void* address) {
  constexpr DWORD kByAddress =
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE module = nullptr;
  if (!GetModuleHandleExW(kByAddress, static_cast<const wchar_t*>(address), &module) ||
      module == GetModuleHandleW(nullptr)) {
    return "";
  }
  return to_utf8(get_text(
      [&](wchar_t* buffer, DWORD size) { return GetModuleFileNameW(module, buffer, size); }));
}

}  // namespace tenon::system
