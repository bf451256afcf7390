#include "tests/formats/scratch_files.hpp"

#include <cstdlib>
#include <fstream>
#include <string_view>

namespace tenon::test {
namespace {

void set_tmpdir(const std::string& folder) {
  if (folder.empty()) {
    unsetenv("TMPDIR");
  } else {
    setenv("TMPDIR", folder.c_str(), /*replace=*/1);
  }
}

}  // namespace

ScopedTmpdir::ScopedTmpdir(const std::string& folder) {
  if (const char* previous = std::getenv("TMPDIR")) previous_ = previous;
  set_tmpdir(folder);
}

ScopedTmpdir::~ScopedTmpdir() {
  set_tmpdir(previous_);
}

std::vector<MappedFile> scratch_files() {
  constexpr std::string_view kRemoved = " (deleted)";
  constexpr std::string_view kResident = "Rss:";
  std::vector<MappedFile> files;
  std::ifstream smaps("/proc/self/smaps");
  for (std::string line; std::getline(smaps, line);) {
    if (!line.ends_with(kRemoved) || line.find("/tenon-") == std::string::npos) continue;
    line.resize(line.size() - kRemoved.size());
    MappedFile file{line.substr(line.find('/'))};
    while (std::getline(smaps, line) && !line.starts_with(kResident)) {
    }
    file.resident_bytes = std::stoull(line.substr(kResident.size())) << 10;
    files.push_back(file);
  }
  return files;
}

std::uint64_t resident_scratch_bytes() {
  std::uint64_t bytes = 0;
  for (const MappedFile& file : scratch_files()) {
    bytes += file.resident_bytes;
  }
  return bytes;
}

}  // namespace tenon::test
