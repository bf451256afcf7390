// One device of a backend: its calls, its memory and its streams.
#pragma once

#include <tenon/c/device.h>
#include <tenon/plugin.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::core {

class Stream;

// Begins the label of a gather that is an assertion. The rest of the label is the message for when
// its index is out of range, in which a '#' stands for that index less one.
inline constexpr std::string_view kAssertionLabel = "assertion: ";

[[noreturn]] void throw_backend_error(tenon_status status, const tenon_message& message);

// Calls a slot whose last argument receives the reason for a failure, and throws that.
template <class Slot, class... Arguments>
void call_backend(Slot slot, Arguments... arguments) {
  tenon_message message;
  message.text[0] = '\0';
  const tenon_status status = slot(arguments..., &message);
  if (status != TENON_OK) throw_backend_error(status, message);
}

// Holds a device's memory only to save time.
class Cache {
 public:
  virtual ~Cache() = default;
  virtual void trim() = 0;
};

// Devices are never destroyed, so tensors can outlive main. Thread-safe.
class Device {
 public:
  enum class Role { host, accelerator };

  Device(const tenon_backend& backend, int index, Role role);

  const std::string& name() const { return name_; }
  const std::string& description() const { return description_; }
  int index() const { return index_; }
  int dlpack_type() const { return properties_.dlpack_device_type; }
  bool is_host() const { return role_ == Role::host; }
  bool is_asynchronous() const { return backend_.stream_create != nullptr; }

  const tenon_backend& backend() const { return backend_; }
  tenon_backend_device* handle() const { return handle_; }

  const std::shared_ptr<Stream>& default_stream() const { return default_stream_; }
  std::shared_ptr<Stream> create_stream();
  std::shared_ptr<Stream> borrow_stream(void* native);
  void synchronize();

  // Both take effect in the order of the stream, which is null on a synchronous device.
  // Before an allocation fails, the caches give up what they hold.
  void* allocate(const Stream* stream, std::uint64_t bytes);
  void deallocate(const Stream* stream, void* data, std::uint64_t bytes);

  tenon_memory_usage memory_usage() const;
  void set_memory_limit(std::uint64_t bytes) { limit_ = bytes; }
  // Trims the caches that are still alive, and then the backend.
  void trim();
  void add_cache(const std::shared_ptr<Cache>& cache);

 private:
  void* allocate_once(const Stream* stream, std::uint64_t bytes);
  void trim_caches();
  std::shared_ptr<Stream> adopt(tenon_backend_stream* handle);

  const tenon_backend& backend_;
  int index_;
  Role role_;
  tenon_backend_device* handle_ = nullptr;
  tenon_device_properties properties_{.size = sizeof(tenon_device_properties)};
  std::string name_;
  std::string description_;

  std::vector<std::weak_ptr<Stream>> streams_;
  std::vector<std::weak_ptr<Cache>> caches_;
  std::shared_ptr<Stream> default_stream_;

  std::atomic<std::uint64_t> in_use_ = 0;
  std::atomic<std::uint64_t> peak_ = 0;
  std::atomic<std::uint64_t> limit_ = 0;
};

inline void append(std::string& out, const Device& device) {
  out += device.name();
}

}  // namespace tenon::core
