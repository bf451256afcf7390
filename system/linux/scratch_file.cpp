#include "system/scratch_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "system/linux/posix.hpp"
#include "system/process.hpp"

namespace tenon::system {
namespace {

// Not with O_TMPFILE, which network file systems and some sandboxes lack.
Descriptor open_unnamed_file(const std::string& folder) {
  std::string path = folder + "/tenon-XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file.is_open()) fail_with_errno("cannot make a file: ");
  unlink(path.c_str());
  return file;
}

}  // namespace

const char* const kTemporaryFolderVariable = "TMPDIR";

// /var/tmp comes first because /tmp is often held in memory.
std::vector<std::string> temporary_folders() {
  const std::string chosen = trusted_environment_variable(kTemporaryFolderVariable).value_or("");
  if (!chosen.empty()) return {chosen};
  return {"/var/tmp", "/tmp"};
}

std::uint64_t free_disk_bytes(const std::string& folder) {
  struct statfs status {};
  if (statfs(folder.c_str(), &status) != 0) fail_with_errno();
  if (status.f_type == TMPFS_MAGIC || status.f_type == RAMFS_MAGIC) {
    throw Error("this folder is held in memory");
  }
  return status.f_bavail * status.f_frsize;
}

std::uint64_t file_size_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

Mapping::Mapping(const Descriptor& file, std::uint64_t size) : size_(size) {
  void* const data = mmap(nullptr, size, PROT_READ, MAP_SHARED, number_of(file), 0);
  if (data == MAP_FAILED) fail_with_errno("cannot map a file: ");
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

ScratchFile::ScratchFile(const std::string& folder, std::uint64_t size)
    : descriptor_(open_unnamed_file(folder)) {
  if (ftruncate(number_of(descriptor_), static_cast<off_t>(size)) != 0) {
    fail_with_errno("cannot write: ");
  }
  mapping_ = std::make_shared<const Mapping>(descriptor_, size);
}

void ScratchFile::write(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(number_of(descriptor_), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail_with_errno("cannot write: ");
    offset += count;
    bytes.remove_prefix(count);
  }
}

}  // namespace tenon::system
