#pragma once

#include <cstdint>
#include <random>
#include <string>

namespace tenon::system {

// A name for a file that is being written. It is random, since a process's id and a count would
// recur: in containers that share a folder, and in modules that each embed the library.
inline std::string temporary_name() {
  std::random_device source;
  const std::uint64_t number = std::uniform_int_distribution<std::uint64_t>()(source);
  return ".tenon-" + std::to_string(number) + ".part";
}

}  // namespace tenon::system
