// The memory behind tensors, and the streams that may still be using it.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "core/runtime/stream.hpp"

namespace tenon::core {

// All views of one storage have one element type. Thread-safe once it has memory.
class Storage {
 public:
  enum class State {
    recorded,         // No memory yet: it names a result of recorded work.
    awaiting_replay,  // A graph's output, before the first replay.
    deferred,         // No memory yet: its source fills it when its address is first wanted.
    ready,
  };

  // Gives the same bytes every time, or throws.
  using Source = std::function<void(std::span<std::byte> target)>;

  Storage(Device& device, std::uint64_t bytes) : device_(device), bytes_(bytes) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  // Each of these three gives a recorded storage its memory.
  void allocate(State state = State::ready);
  void allocate_pinned(Device& for_device);
  void borrow(void* data, std::function<void()> release);

  // Freezes a recorded storage of the host's, with the contents that `source` will give.
  void defer(Source source);
  // For work that needs the contents only briefly: the first call gives a passing copy of a
  // deferred storage. Later calls give null, since it is then cheaper to keep them.
  std::shared_ptr<Storage> take_passing_copy();
  // A passing copy that does not count as that first call. Null unless the storage is deferred.
  std::shared_ptr<Storage> peek();

  Device& device() const { return device_; }
  std::uint64_t bytes() const { return bytes_; }
  bool has_memory() const { return state() != State::deferred && data_ != nullptr; }
  std::byte* data() {
    if (state() == State::deferred) fill_from_source();
    return static_cast<std::byte*>(data_);
  }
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
  std::shared_ptr<Storage> read_source() const;
  void fill_from_source();
  void share_with(const std::shared_ptr<Stream>& stream);
  void forget_abandoned_streams();
  void wait_until_unused();

  Device& device_;
  std::uint64_t bytes_;
  void* data_ = nullptr;
  std::function<void()> release_;  // Set unless the memory is from the device's allocator.
  std::unique_ptr<const Source> source_;
  bool has_given_copy_ = false;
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
