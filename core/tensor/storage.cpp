#include "core/tensor/storage.hpp"

#include <algorithm>
#include <utility>

#include "core/support/error.hpp"
#include "core/support/log.hpp"

namespace tenon::core {

Storage::~Storage() {
  try {
    wait_until_unused();
  } catch (const std::exception& error) {
    log(TENON_LOG_WARNING, "while freeing memory of ", device_, ": ", error.what());
  }
  if (release_) {
    release_();
  } else if (data_) {
    device_.deallocate(home_.get(), data_, bytes());
  }
}

void Storage::wait_until_unused() {
  if (transfer_) transfer_->synchronize();
  if (!home_) return;
  try {
    for (const auto& stream : other_streams_)
      home_->wait(*stream);
    // The allocator frees in stream order, but an owner outside Tenon knows nothing of our streams.
    if (release_) Event(*home_).synchronize();
  } catch (const Error&) {
    device_.synchronize();  // Needs no events.
  }
}

void Storage::allocate(State state) {
  size_ = size_.fixed();
  if (device_.is_asynchronous()) home_ = current_stream(device_)->shared_from_this();
  if (bytes() > 0) data_ = device_.allocate(home_.get(), bytes());
  state_.store(state, std::memory_order_release);
}

void Storage::allocate_pinned(Device& for_device) {
  const tenon_backend& backend = for_device.backend();
  is_pinned_ = true;
  if (!backend.pinned_allocate || bytes() == 0) return allocate();

  void* data = nullptr;
  call_backend(backend.pinned_allocate, for_device.handle(), bytes(), &data);
  borrow(data, [&for_device, data] {
    for_device.backend().pinned_deallocate(for_device.handle(), data);
  });
}

void Storage::borrow(void* data, std::function<void()> release) {
  if (device_.is_asynchronous()) home_ = current_stream(device_)->shared_from_this();
  data_ = data;
  release_ = release ? std::move(release) : [] {};
  mark_ready();
}

void Storage::borrow_mapped(const void* data, std::function<void()> evict) {
  borrow(const_cast<void*>(data), std::move(evict));
  is_mapped_ = true;
  freeze();
}

std::shared_ptr<Storage> Storage::passing_view() const {
  if (!is_mapped_) return nullptr;
  auto view = std::make_shared<Storage>(device_, size_);
  view->borrow_mapped(data_, release_);
  return view;
}

void Storage::require_ready(std::string_view op) const {
  if (state() == State::recorded) {
    fail(TENON_ERROR_CAPTURE, op,
         ": the tensor has no values, as it was made in a capture that failed or is still open");
  }
  if (state() == State::awaiting_replay) {
    fail(TENON_ERROR_CAPTURE, op, ": the tensor is the output of a graph that has had no replay");
  }
}

void Storage::freeze() {
  static std::atomic<std::uint64_t> last_id = 0;
  require_ready("freeze");
  std::uint64_t not_frozen = 0;
  frozen_id_.compare_exchange_strong(not_frozen, ++last_id);
}

void Storage::require_writable(std::string_view op) const {
  if (is_frozen()) reject(op, "cannot write to a frozen tensor");
  if (is_read_only_) reject(op, "cannot write to a tensor that was lent as read-only");
}

void Storage::share_with(const std::shared_ptr<Stream>& stream) {
  const std::lock_guard lock(mutex_);
  if (transfer_) {
    stream->wait(*transfer_);
    if (stream->handle()) return;
    transfer_.reset();  // The host itself has waited.
    has_transfer_ = false;
  } else if (home_ && std::count(other_streams_.begin(), other_streams_.end(), stream) == 0) {
    stream->wait(*home_);
    forget_abandoned_streams();
    other_streams_.push_back(stream->shared_from_this());
  }
}

// Or a weight would keep every stream that ever read it, in a server that makes one per request.
void Storage::forget_abandoned_streams() {
  for (auto other = other_streams_.begin(); other != other_streams_.end();) {
    if ((*other)->is_abandoned()) {
      home_->wait(**other);
      other = other_streams_.erase(other);
    } else {
      ++other;
    }
  }
}

void Storage::order_after_users(const Stream& stream) {
  const std::lock_guard lock(mutex_);
  if (home_) stream.wait(*home_);
  for (const auto& other : other_streams_)
    stream.wait(*other);
}

void Storage::set_transfer(std::shared_ptr<Event> done) {
  const std::lock_guard lock(mutex_);
  transfer_ = std::move(done);
  has_transfer_ = true;
}

}  // namespace tenon::core
