#include "core/formats/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

namespace tenon::core {
namespace {

FileVersion version_of(const struct stat& file) {
  return {file.st_dev, file.st_ino, static_cast<std::uint64_t>(file.st_size), file.st_mtim.tv_sec,
          file.st_mtim.tv_nsec};
}

// A write sets the file's time before it copies its bytes, so the version does not reveal one that
// is under way. Seeking data takes the inode's lock, which that write holds until it is done.
void wait_for_write_in_progress(const Descriptor& file) {
  lseek(file.number, 0, SEEK_DATA);
}

}  // namespace

// Not with std::filesystem::path, whose `/` can crash in GCC 12 if an allocation fails.
std::string path_beside(const std::string& path, const std::string& name) {
  return path.substr(0, path.rfind('/') + 1) + name;
}

std::string errno_text() {
  return std::generic_category().message(errno);
}

Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

// Without O_NONBLOCK, opening a pipe would wait for its writer.
OpenFile::OpenFile(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status {};
  if (descriptor_.number < 0 || fstat(descriptor_.number, &status) != 0) {
    fail(TENON_ERROR_IO, path, ": cannot open: ", errno_text());
  }
  if (S_ISDIR(status.st_mode)) fail(TENON_ERROR_IO, path, ": this is a directory, not a file");
  if (!S_ISREG(status.st_mode)) fail(TENON_ERROR_IO, path, ": this is not a regular file");
  version_ = version_of(status);
  wait_for_write_in_progress(descriptor_);
}

void OpenFile::read(std::uint64_t offset, std::span<std::byte> target) const {
  while (!target.empty()) {
    const ssize_t count =
        pread(descriptor_.number, target.data(), target.size(), static_cast<off_t>(offset));
    if (count == 0) break;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail(TENON_ERROR_IO, "cannot read: ", errno_text());
    offset += count;
    target = target.subspan(count);
  }
  struct stat now {};
  if (fstat(descriptor_.number, &now) != 0) fail(TENON_ERROR_IO, "cannot read: ", errno_text());
  if (!target.empty() || version_of(now) != version_) {
    fail(TENON_ERROR_IO,
         "this was written to while it was being loaded. Load it again; to replace a file that "
         "is in use, write a new one and rename it");
  }
}

std::string_view OpenFile::peek(std::uint64_t offset, std::size_t count) {
  if (offset < buffer_offset_ || offset + count > buffer_offset_ + buffer_.size()) {
    std::string bytes = std::exchange(buffer_, {});  // A failed read leaves the buffer empty.
    bytes.resize(std::min<std::uint64_t>(kBufferBytes, version_.size - offset));
    read(offset, std::as_writable_bytes(std::span(bytes)));
    buffer_ = std::move(bytes);
    buffer_offset_ = offset;
  }
  return {buffer_.data() + (offset - buffer_offset_), count};
}

Extent Extent::of_file(const std::string& path) {
  Extent whole;
  whole.file_ = std::make_shared<OpenFile>(path);
  whole.size_ = whole.file_->version().size;
  return whole;
}

Extent Extent::part(std::uint64_t offset, std::uint64_t count) const {
  Extent result = *this;
  result.offset_ += offset;
  result.size_ = count;
  return result;
}

void Extent::skip(std::uint64_t count) {
  offset_ += count;
  size_ -= count;
}

Extent Extent::take(std::uint64_t count) {
  Extent taken = part(0, count);
  skip(count);
  return taken;
}

std::string_view Extent::peek(std::size_t count) const {
  count = std::min<std::uint64_t>(count, size_);
  return file_ ? file_->peek(offset_, count) : std::string_view(memory_ + offset_, count);
}

std::string Extent::to_string() const {
  if (size_ <= OpenFile::kBufferBytes) return std::string(peek(size_));
  std::string bytes(size_, '\0');
  read(std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void Extent::read(std::span<std::byte> target) const {
  if (empty()) return;
  if (file_) return file_->read(offset_, target);
  std::memcpy(target.data(), memory_ + offset_, size_);
}

}  // namespace tenon::core
