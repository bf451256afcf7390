#include "system/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system/linux/posix.hpp"

namespace tenon::system {

Descriptor::~Descriptor() {
  if (is_open()) close(number_of(*this));
}

Descriptor open_for_reading(const std::string& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file.is_open()) fail_with_errno();
  return file;
}

FileStatus status_of(const Descriptor& file) {
  struct stat status {};
  if (fstat(number_of(file), &status) != 0) fail_with_errno();
  return {kind_of(status),
          {status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
           status.st_mtim.tv_sec, status.st_mtim.tv_nsec}};
}

// Seeking data takes the inode's lock, which a write holds until it is done.
void wait_for_write_in_progress(const Descriptor& file) {
  lseek(number_of(file), 0, SEEK_DATA);
}

bool read_at(const Descriptor& file, std::uint64_t offset, std::span<std::byte> target) {
  while (!target.empty()) {
    const ssize_t count =
        pread(number_of(file), target.data(), target.size(), static_cast<off_t>(offset));
    if (count == 0) return false;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno();
    offset += count;
    target = target.subspan(count);
  }
  return true;
}

}  // namespace tenon::system
