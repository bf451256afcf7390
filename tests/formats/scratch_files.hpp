// Steering and observing the unnamed files in which loaded models keep their large weights.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tenon::test {

// Sets TMPDIR for a scope. With an empty one, the library looks in its default folders.
class ScopedTmpdir {
 public:
  explicit ScopedTmpdir(const std::string& folder);
  ScopedTmpdir(const ScopedTmpdir&) = delete;
  ScopedTmpdir& operator=(const ScopedTmpdir&) = delete;
  ~ScopedTmpdir();

 private:
  std::string previous_;
};

struct MappedFile {
  std::string path;  // Before it was removed.
  std::uint64_t resident_bytes = 0;
};

// Those that this process has mapped.
std::vector<MappedFile> scratch_files();
std::uint64_t resident_scratch_bytes();

}  // namespace tenon::test
