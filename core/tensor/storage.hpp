// The memory behind tensors, and the streams that may still be using it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "core/runtime/stream.hpp"
#include "core/tensor/size.hpp"

namespace tenon::core {

// All views of one storage have one element type. Thread-safe once it has memory.
class Storage {
 public:
  enum class State {
    recorded,         // No memory yet: it names a result of recorded work.
    awaiting_replay,  // A graph's output, before the first replay.
    ready,
  };

  Storage(Device& device, Size bytes) : device_(device), size_(bytes) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  // Each of these three gives a recorded storage its memory.
  void allocate(State state = State::ready);
  void allocate_pinned(Device& for_device);
  void borrow(void* data, std::function<void()> release);

  // Freezes a recorded storage of the host's over part of a mapped file. `evict` keeps the mapping
  // alive, and takes that part's pages out of resident memory without losing their contents.
  void borrow_mapped(const void* data, std::function<void()> evict);
  // For work that needs a mapped storage only briefly: another storage over the same bytes, which
  // evicts them when it goes. Null for any other kind.
  std::shared_ptr<Storage> passing_view() const;

  Device& device() const { return device_; }
  // In bytes. Only a storage that will never have memory of its own has a symbolic size.
  Size size() const { return size_; }
  std::uint64_t bytes() const { return size_.fixed(); }
  bool has_memory() const { return data_ != nullptr; }
  std::byte* data() const { return static_cast<std::byte*>(data_); }
  bool is_pinned() const { return is_pinned_; }

  State state() const { return state_.load(std::memory_order_acquire); }
  void mark_ready() { state_.store(State::ready, std::memory_order_release); }
  void require_ready(std::string_view op) const;

  void freeze();
  bool is_frozen() const { return frozen_id() != 0; }
  // Never shared with another storage, so it stands for the contents too. 0 if not frozen.
  std::uint64_t frozen_id() const { return frozen_id_.load(std::memory_order_relaxed); }

  // Forbids writes through Tenon, though the memory's owner may go on changing it.
  void protect() { is_read_only_ = true; }
  bool is_writable() const { return !is_frozen() && !is_read_only_; }
  void require_writable(std::string_view op) const;

  // Call before giving the stream work on this storage. The memory is then not reused until that
  // work is done, and the work starts after the allocation and any transfer in flight.
  void use_on(const std::shared_ptr<Stream>& stream) {
    if (home_ ? stream != home_ : has_transfer_.load(std::memory_order_acquire)) share_with(stream);
  }

  // Orders `stream` after all the work so far of every stream that has used this storage.
  void order_after_users(const Stream& stream);

  // Of host memory: a transfer uses it until `done`.
  void set_transfer(std::shared_ptr<Event> done);

 private:
  void share_with(const std::shared_ptr<Stream>& stream);
  void forget_abandoned_streams();
  void wait_until_unused();

  Device& device_;
  Size size_;
  void* data_ = nullptr;
  std::function<void()> release_;  // Set unless the memory is from the device's allocator.
  bool is_mapped_ = false;
  bool is_pinned_ = false;
  bool is_read_only_ = false;
  std::atomic<State> state_ = State::recorded;
  std::atomic<std::uint64_t> frozen_id_ = 0;

  std::shared_ptr<Stream> home_;  // Where it was allocated, on an asynchronous device.
  std::mutex mutex_;
  std::vector<std::shared_ptr<Stream>> other_streams_;
  std::shared_ptr<Event> transfer_;
  std::atomic<bool> has_transfer_ = false;
};

}  // namespace tenon::core
