#include "core/formats/weight_store.hpp"

#include <algorithm>
#include <utility>

#include "core/formats/elements.hpp"
#include "core/runtime/registry.hpp"
#include "core/support/log.hpp"
#include "core/tensor/layout.hpp"

namespace tenon::core {
namespace {

void log_fallback(const Error& error) {
  log(TENON_LOG_WARNING,
      "a model's weights stay in memory beside their prepared forms, as no temporary file can "
      "hold them (",
      error.what(), "). Set TMPDIR to a folder on a disk with room for them");
}

}  // namespace

std::uint64_t WeightStore::room_for(std::uint64_t weight_bytes) {
  constexpr std::uint64_t kLeastBytes = 64 << 10;
  constexpr std::uint64_t kAlignment = 64;  // As the CPU's allocator gives.
  if (weight_bytes < kLeastBytes) return 0;
  return (weight_bytes + kAlignment - 1) / kAlignment * kAlignment;
}

WeightStore::WeightStore(std::uint64_t room) {
  // A process has only some 65,000 mappings, too few to spend one on every small model.
  constexpr std::uint64_t kLeastFileBytes = 1 << 20;
  if (room < kLeastFileBytes) return;
  try {
    file_ = ScratchFile::create(room);
  } catch (const Error& error) {
    log_fallback(error);
  }
}

Tensor WeightStore::add(const Extent& bytes, const Dims& shape, DType dtype) {
  check_byte_count(bytes.size(), shape, dtype);
  const std::uint64_t size = bytes.size();
  const std::uint64_t room = room_for(size);
  const bool fits = file_ && room > 0 && room <= file_->mapping()->bytes().size() - used_;
  if (!fits || !try_write(bytes)) {
    Tensor in_memory = from_bytes(bytes, shape, dtype);
    in_memory.storage->freeze();
    return in_memory;
  }
  const std::uint64_t offset = std::exchange(used_, used_ + room);
  const std::shared_ptr<const Mapping>& mapping = file_->mapping();
  const auto storage = std::make_shared<Storage>(host_device(), size);
  storage->borrow_mapped(&mapping->bytes()[offset],
                         [mapping, offset, size] { mapping->evict(offset, size); });
  return {storage, dtype, shape, row_major_strides(shape)};
}

bool WeightStore::try_write(const Extent& bytes) {
  constexpr std::uint64_t kPieceBytes = 256 << 10;  // Stays in L2 from its read to its write.
  buffer_.resize(kPieceBytes);
  std::uint64_t offset = used_;
  for (Extent rest = bytes; !rest.empty();) {
    // Pieces end on multiples of their size, so that the page cache can hold each as one block.
    const std::uint64_t count = std::min(rest.size(), kPieceBytes - offset % kPieceBytes);
    rest.take(count).read(std::as_writable_bytes(std::span(buffer_).first(count)));
    try {
      file_->write(offset, {buffer_.data(), count});
    } catch (const Error& error) {
      log_fallback(error);
      file_.reset();
      return false;
    }
    offset += count;
  }
  return true;
}

}  // namespace tenon::core
