// Writing the kernels of an extension, for the CPU or a device. Needs no library to link.
#pragma once

#include <tenon/c/kernel.h>
#include <tenon/dtype.hpp>
#include <tenon/integer.hpp>

#include <cstdint>
#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tenon {

// An input or output: row-major elements on the kernel's device.
class Buffer {
 public:
  explicit Buffer(const tenon_buffer& buffer) : buffer_(buffer) {}

  DType dtype() const { return static_cast<DType>(buffer_.dtype); }
  std::vector<std::int64_t> shape() const { return {buffer_.shape, buffer_.shape + buffer_.rank}; }
  std::int64_t numel() const {
    std::int64_t count = 1;
    for (int dim = 0; dim < buffer_.rank; ++dim)
      count *= buffer_.shape[dim];
    return count;
  }

  template <class T>
  T* data() const {
    if (dtype() != dtype_of<T>) throw std::invalid_argument("a buffer is read as the wrong type");
    return static_cast<T*>(buffer_.data);
  }

 private:
  const tenon_buffer& buffer_;
};

// One call of an op. Its functions report a failure by throwing any std::exception.
class KernelCall {
 public:
  explicit KernelCall(tenon_kernel_call& call) : call_(call) {}

  std::size_t input_count() const { return call_.input_count; }
  Buffer input(Integer i) const { return Buffer(at("input", call_.inputs, input_count(), i)); }
  Buffer output(Integer i) const {
    return Buffer(at("output", call_.outputs, call_.output_count, i));
  }

  // Attributes. Each gives the fallback, or nothing, for one that is absent.
  std::vector<double> numbers(std::string_view name) const {
    const tenon_attribute* attribute = find(name, /*is_text=*/false);
    if (!attribute) return {};
    return {attribute->numbers, attribute->numbers + attribute->number_count};
  }
  double number(std::string_view name, double fallback) const {
    const std::vector<double> all = numbers(name);
    if (all.size() > 1) throw std::invalid_argument(std::string(name) + " must be one number");
    return all.empty() ? fallback : all.front();
  }
  std::string text(std::string_view name, const char* fallback) const {
    const tenon_attribute* attribute = find(name, /*is_text=*/true);
    return attribute ? attribute->text : fallback;
  }

  void* workspace() const { return call_.workspace; }
  // The device's own handle for the stream that the work belongs on.
  void* stream() const { return call_.stream; }

  // These two are for the function that infers.
  void set_output(Integer i, const Shape& shape, DType dtype) {
    if (shape.size() > TENON_MAX_RANK) throw std::invalid_argument("an output's rank is too high");
    tenon_buffer& output = at("output", call_.outputs, call_.output_count, i);
    output.dtype = detail::to_c(dtype);
    output.rank = 0;
    for (const std::int64_t size : shape)
      output.shape[output.rank++] = size;
  }
  void set_workspace_bytes(Integer bytes) {
    call_.workspace_bytes = static_cast<std::uint64_t>(bytes);
  }

 private:
  template <class T>
  static T& at(const char* role, T* buffers, std::size_t count, std::int64_t i) {
    if (static_cast<std::size_t>(i) < count) return buffers[i];
    throw std::invalid_argument(std::string("there is no ") + role + ' ' + std::to_string(i));
  }

  const tenon_attribute* find(std::string_view name, bool is_text) const {
    for (std::size_t i = 0; i < call_.attribute_count; ++i) {
      const tenon_attribute& attribute = call_.attributes[i];
      if (name != attribute.name) continue;
      if ((attribute.text != nullptr) == is_text) return &attribute;
      throw std::invalid_argument(std::string(name) + " must be " + (is_text ? "text" : "numeric"));
    }
    return nullptr;
  }

  tenon_kernel_call& call_;
};

using Kernel = void (*)(KernelCall& call);

// The device half of an extension defines this. It gives null for an op that is not its own.
Kernel find_device_kernel(std::string_view op);

namespace detail {

// Turns what `body` throws into a status and a message.
template <class Body>
tenon_status report_failure(tenon_message* error, const Body& body) {
  const auto report = [error](tenon_status status, const char* text) {
    std::snprintf(error->text, sizeof error->text, "%s", text);
    return status;
  };
  try {
    body();
    return TENON_OK;
  } catch (const std::bad_alloc&) {
    return report(TENON_ERROR_OUT_OF_MEMORY, "out of memory on the host");
  } catch (const std::exception& failure) {
    return report(TENON_ERROR_INVALID_ARGUMENT, failure.what());
  } catch (...) {
    return report(TENON_ERROR_INTERNAL, "an exception of an unknown type");
  }
}

// A tenon_kernel_function whose context is a Kernel.
inline tenon_status run_kernel(void* context, tenon_kernel_call* call, tenon_message* error) {
  return report_failure(error, [&] {
    KernelCall wrapped(*call);
    reinterpret_cast<Kernel>(context)(wrapped);
  });
}

}  // namespace detail
}  // namespace tenon
