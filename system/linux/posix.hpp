// What the Linux files share.
#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "system/file.hpp"

namespace tenon::system {

// Throws the system's words for the calling thread's errno.
[[noreturn]] inline void fail_with_errno(const char* prefix = "") {
  const std::string reason = std::generic_category().message(errno);
  throw Error(prefix + reason);
}

inline FileKind kind_of(const struct stat& file) {
  if (S_ISDIR(file.st_mode)) return FileKind::directory;
  return S_ISREG(file.st_mode) ? FileKind::regular : FileKind::other;
}

inline int number_of(const Descriptor& file) {
  return static_cast<int>(file.value());
}

}  // namespace tenon::system
