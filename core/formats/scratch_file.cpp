#include "core/formats/scratch_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <vector>

namespace tenon::core {
namespace {

// /var/tmp comes first because /tmp is often held in memory.
std::vector<std::string> temporary_folders() {
  const char* chosen = secure_getenv("TMPDIR");
  if (chosen && *chosen) return {chosen};
  return {"/var/tmp", "/tmp"};
}

// A write past the limit raises SIGXFSZ, which would end the process.
void check_file_size_limit(std::uint64_t size) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    fail(TENON_ERROR_IO, "the process may write no file over ", format_bytes(limit.rlim_cur));
  }
}

void check_folder(const std::string& folder, std::uint64_t size) {
  constexpr std::uint64_t kBytesLeftForOthers = 256 << 20;
  struct statfs status {};
  if (statfs(folder.c_str(), &status) != 0) fail(TENON_ERROR_IO, errno_text());
  if (status.f_type == TMPFS_MAGIC || status.f_type == RAMFS_MAGIC) {
    fail(TENON_ERROR_IO, "this folder is held in memory");
  }
  const std::uint64_t available = status.f_bavail * status.f_bsize;
  if (available < size || available - size < kBytesLeftForOthers) {
    fail(TENON_ERROR_IO, "only ", format_bytes(available), " is free");
  }
}

// Not with O_TMPFILE, which network file systems and some sandboxes lack.
int open_unnamed_file(const std::string& folder) {
  std::string path = folder + "/tenon-XXXXXX";
  const int number = mkostemp(path.data(), O_CLOEXEC);
  if (number < 0) fail(TENON_ERROR_IO, "cannot make a file: ", errno_text());
  unlink(path.c_str());
  return number;
}

}  // namespace

Mapping::Mapping(const Descriptor& file, std::uint64_t size) : size_(size) {
  void* const data = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.number, 0);
  if (data == MAP_FAILED) fail(TENON_ERROR_IO, "cannot map a file: ", errno_text());
  data_ = static_cast<std::byte*>(data);
}

Mapping::~Mapping() {
  munmap(data_, size_);
}

void Mapping::evict(std::uint64_t offset, std::uint64_t count) const noexcept {
  // A page fault also maps the pages around it, as far as the ends of its page table.
  constexpr std::uint64_t kPageTableSpan = 2 << 20;
  const std::uint64_t first_span = offset / kPageTableSpan;
  const std::uint64_t start = first_span > 0 ? (first_span - 1) * kPageTableSpan : 0;
  const std::uint64_t end = std::min(offset + count + kPageTableSpan, size_);
  madvise(data_ + start, end - start, MADV_DONTNEED);
}

std::unique_ptr<ScratchFile> ScratchFile::create(std::uint64_t size) {
  check_file_size_limit(size);
  std::vector<std::string> reasons;
  for (const std::string& folder : temporary_folders()) {
    try {
      check_folder(folder, size);
      return std::make_unique<ScratchFile>(folder, size);
    } catch (const Error& error) {
      reasons.push_back(concat(folder, ": ", error.what()));
    }
  }
  fail(TENON_ERROR_IO, join(reasons, "; "));
}

ScratchFile::ScratchFile(const std::string& folder, std::uint64_t size)
    : descriptor_(open_unnamed_file(folder)) {
  if (ftruncate(descriptor_.number, static_cast<off_t>(size)) != 0) {
    fail(TENON_ERROR_IO, "cannot write: ", errno_text());
  }
  mapping_ = std::make_shared<const Mapping>(descriptor_, size);
}

// Not through the mapping, where a full disk would raise SIGBUS.
void ScratchFile::write(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_.number, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail(TENON_ERROR_IO, "cannot write: ", errno_text());
    offset += count;
    bytes.remove_prefix(count);
  }
}

}  // namespace tenon::core
