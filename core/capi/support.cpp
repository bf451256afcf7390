#include "core/capi/support.hpp"

#include <algorithm>
#include <new>

#include "core/runtime/registry.hpp"
#include "core/support/thread_state.hpp"

namespace tenon::core {
namespace {

// Points into LastError, or at a literal when there was no memory for that.
thread_local const char* last_error_text = "";

struct LastError {
  ~LastError() { last_error_text = ""; }

  std::string text;
};

tenon_status keep_message() {
  const auto keep = [](const char* text, tenon_status status) {
    last_error_text = thread_state<LastError>().text.assign(text).c_str();
    return status;
  };
  try {
    throw;
  } catch (const Error& error) {
    return keep(error.what(), error.status());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::length_error&) {
    throw std::bad_alloc();
  } catch (const std::exception& error) {
    return keep(error.what(), TENON_ERROR_INTERNAL);
  } catch (...) {
    return keep("an exception of an unknown type", TENON_ERROR_INTERNAL);
  }
}

}  // namespace

tenon_status report_current_exception() noexcept {
  try {
    return keep_message();
  } catch (const std::bad_alloc&) {
    last_error_text = "out of memory on the host";
    return TENON_ERROR_OUT_OF_MEMORY;
  }
}

const char* last_error() noexcept {
  return last_error_text;
}

void store_handles(const std::vector<Tensor>& tensors, tenon_tensor** handles) {
  std::vector<std::unique_ptr<tenon_tensor>> made;
  made.reserve(tensors.size());
  for (const Tensor& tensor : tensors)
    made.emplace_back(new_handle<tenon_tensor>(tensor));
  std::ranges::transform(made, handles, [](auto& handle) { return handle.release(); });
}

char* new_string(const std::string& text) {
  char* copy = new char[text.size() + 1];
  std::copy_n(text.c_str(), text.size() + 1, copy);
  return copy;
}

std::vector<Tensor> tensors_from_c(const tenon_tensor* const* tensors, std::size_t count) {
  std::vector<Tensor> list;
  for (std::size_t i = 0; i < count; ++i)
    list.push_back(from_c(required(tensors, "the list of tensors")[i]));
  return list;
}

Device& from_c(const tenon_device* device) {
  return *reinterpret_cast<Device*>(const_cast<tenon_device*>(required(device, "the device")));
}

Device& device_or_host(const tenon_device* device) {
  return device ? from_c(device) : host_device();
}

DType dtype_or(DType dtype, DType fallback) {
  return dtype == TENON_DTYPE_NONE ? fallback : dtype;
}

std::span<const int64_t> list_from_c(tenon_ints list) {
  if (list.count == 0) return {};
  return {required(list.values, "a list of integers"), list.count};
}

Argument from_c(const tenon_value& value) {
  switch (value.kind) {
    case TENON_VALUE_TENSOR: return from_c(value.tensor);
    case TENON_VALUE_REAL: return value.real;
    case TENON_VALUE_INTEGER: return value.integer;
    case TENON_VALUE_UNSIGNED: return static_cast<std::uint64_t>(value.integer);
    case TENON_VALUE_BOOL: return value.integer != 0;
    default: fail(TENON_ERROR_INVALID_ARGUMENT, value.kind, " is not a kind of value");
  }
}

Scalar number_from_c(std::string_view op, const tenon_value& value) {
  const Argument argument = from_c(value);
  if (argument.tensor()) reject(op, "takes a number here, not a tensor");
  return argument.number();
}

void check_struct_size(std::string_view op, const void* given, std::size_t size,
                       std::size_t known) {
  constexpr std::size_t kLargestStruct = 1024;
  if (size < known || size > kLargestStruct) {
    reject(op, "a struct's `size` is ", size, ", but must be its sizeof, which is ", known);
  }
  const std::string_view newer(static_cast<const char*>(given) + known, size - known);
  if (newer.find_first_not_of('\0') != std::string_view::npos) {
    fail(TENON_ERROR_UNSUPPORTED, op,
         ": a field is set that Tenon " TENON_VERSION " does not have");
  }
}

void check_buffer(std::string_view op, const void* data, std::size_t bytes, const Shape& shape,
                  DType dtype) {
  check_dtype(op, dtype);
  check_shape(op, shape);
  const std::size_t needed = shape.product().fixed() * dtype_size(dtype);
  if (bytes != needed) {
    reject(op, dtype_name(dtype), shape, " has ", shape.product(), " elements in ", needed,
           " bytes, but the buffer has ", bytes, " bytes");
  }
  if (needed > 0 && !data) reject(op, "the buffer is null");
}

}  // namespace tenon::core
