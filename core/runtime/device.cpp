#include "core/runtime/device.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/runtime/stream.hpp"
#include "core/support/error.hpp"
#include "core/support/process_mutex.hpp"
#include "loader/open.hpp"

namespace tenon::core {
namespace {

template <class T>
void enlist(std::vector<std::weak_ptr<T>>& list, const std::shared_ptr<T>& member) {
  const std::lock_guard lock(process_mutex(Shared::devices));
  std::erase_if(list, [](const auto& known) { return known.expired(); });
  list.push_back(member);
}

template <class T>
std::vector<std::weak_ptr<T>> snapshot(const std::vector<std::weak_ptr<T>>& list) {
  const std::lock_guard lock(process_mutex(Shared::devices));
  return list;
}

// From "LABEL: index 3 is out of range...", without the label's prefix. A backend that words it
// otherwise keeps its words.
std::string assertion_message(std::string text) {
  constexpr std::string_view kIndex = ": index ";
  const std::size_t end = text.find(kIndex);
  if (end == std::string::npos) return text;
  const long long position = std::strtoll(&text[end + kIndex.size()], nullptr, 10) - 1;
  text.resize(end);
  if (const std::size_t mark = text.find('#'); mark != std::string::npos) {
    text.replace(mark, 1, std::to_string(position));
  }
  return text;
}

}  // namespace

void throw_backend_error(tenon_status status, const tenon_message& message) {
  const std::string text = loader::text_of(message);
  if (status == TENON_ERROR_OUT_OF_RANGE && text.starts_with(kAssertionLabel)) {
    throw Error(TENON_ERROR_INVALID_ARGUMENT,
                assertion_message(text.substr(kAssertionLabel.size())));
  }
  throw Error(status, text);
}

Device::Device(const tenon_backend& backend, int index, Role role)
    : backend_(backend),
      index_(index),
      role_(role),
      name_(is_host() ? backend.name : concat(backend.name, ':', index)) {
  call_backend(backend.device_open, backend.instance, index, &handle_, &properties_);
  description_.assign(properties_.description,
                      strnlen(properties_.description, sizeof properties_.description));
  default_stream_ = create_stream();
}

std::shared_ptr<Stream> Device::create_stream() {
  tenon_backend_stream* stream = nullptr;
  if (is_asynchronous()) call_backend(backend_.stream_create, handle_, &stream);
  return adopt(stream);
}

std::shared_ptr<Stream> Device::borrow_stream(void* native) {
  if (!is_asynchronous()) reject("borrow", name_, " has no native streams");
  tenon_backend_stream* stream = nullptr;
  call_backend(backend_.stream_borrow, handle_, native, &stream);
  return adopt(stream);
}

std::shared_ptr<Stream> Device::adopt(tenon_backend_stream* handle) {
  std::shared_ptr<Stream> stream;
  try {
    stream = std::make_shared<Stream>(*this, handle);
  } catch (const std::bad_alloc&) {
    if (handle) backend_.stream_destroy(handle);
    throw;
  }
  enlist(streams_, stream);
  return {stream.get(), [stream](Stream*) { stream->abandon(); }};
}

void Device::synchronize() {
  for (const auto& known : snapshot(streams_)) {
    if (const auto stream = known.lock()) stream->synchronize();
  }
}

void* Device::allocate(const Stream* stream, std::uint64_t bytes) {
  try {
    return allocate_once(stream, bytes);
  } catch (const Error& error) {
    if (error.status() != TENON_ERROR_OUT_OF_MEMORY) throw;
    const std::uint64_t before = in_use_;
    trim_caches();
    if (in_use_ == before) throw;
  }
  return allocate_once(stream, bytes);
}

void* Device::allocate_once(const Stream* stream, std::uint64_t bytes) {
  const std::uint64_t before = in_use_.fetch_add(bytes, std::memory_order_relaxed);
  void* data = nullptr;
  try {
    const std::uint64_t limit = limit_.load(std::memory_order_relaxed);
    if (limit != 0 && before + bytes > limit) {
      fail(TENON_ERROR_OUT_OF_MEMORY, "out of memory: the limit is ", format_bytes(limit));
    }
    // An overcommitting system would grant this, and kill the process once it was touched.
    const std::uint64_t total = properties_.memory_bytes;
    if (total != 0 && bytes > total) {
      fail(TENON_ERROR_OUT_OF_MEMORY, "out of memory: the device has ", format_bytes(total));
    }
    call_backend(backend_.allocate, handle_, stream ? stream->handle() : nullptr, bytes, &data);
  } catch (const Error& error) {
    in_use_.fetch_sub(bytes, std::memory_order_relaxed);
    fail(error.status(), name_, ": cannot allocate ", format_bytes(bytes), " with ",
         format_bytes(before), " in use: ", error.what());
  } catch (const std::bad_alloc&) {
    in_use_.fetch_sub(bytes, std::memory_order_relaxed);
    throw;
  }

  std::uint64_t peak = peak_.load(std::memory_order_relaxed);
  while (peak < before + bytes && !peak_.compare_exchange_weak(peak, before + bytes)) {
  }
  return data;
}

void Device::deallocate(const Stream* stream, void* data, std::uint64_t bytes) {
  backend_.deallocate(handle_, stream ? stream->handle() : nullptr, data);
  in_use_.fetch_sub(bytes, std::memory_order_relaxed);
}

tenon_memory_usage Device::memory_usage() const {
  const std::uint64_t in_use = in_use_;
  const std::uint64_t pooled = backend_.memory_reserved ? backend_.memory_reserved(handle_) : 0;
  return {.in_use = in_use,
          .peak = peak_,
          .reserved = std::max(in_use, pooled),
          .total = properties_.memory_bytes};
}

void Device::add_cache(const std::shared_ptr<Cache>& cache) {
  enlist(caches_, cache);
}

void Device::trim_caches() {
  for (const auto& known : snapshot(caches_)) {
    if (const auto cache = known.lock()) cache->trim();
  }
}

void Device::trim() {
  trim_caches();
  if (!backend_.memory_trim) return;
  synchronize();  // Memory is freed in stream order.
  call_backend(backend_.memory_trim, handle_);
}

}  // namespace tenon::core
