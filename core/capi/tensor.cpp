#include <tenon/c/tensor.h>

#include "core/capi/support.hpp"
#include "core/node/recording.hpp"
#include "core/ops/copy.hpp"
#include "core/ops/factories.hpp"
#include "core/ops/print.hpp"
#include "core/runtime/registry.hpp"
#include "core/tensor/layout.hpp"

using namespace tenon::core;

namespace {

tenon_ints list_to_c(const Shape& shape) {
  return {as_integers(shape), static_cast<size_t>(shape.size())};
}

uint32_t flags_of(const Tensor& x) {
  uint32_t flags = 0;
  if (is_contiguous(x)) flags |= TENON_TENSOR_CONTIGUOUS;
  if (x.storage->is_frozen()) flags |= TENON_TENSOR_FROZEN;
  if (x.storage->is_pinned()) flags |= TENON_TENSOR_PINNED;
  return flags;
}

}  // namespace

tenon_value tenon_value_from_tensor(const tenon_tensor* tensor) {
  return {.kind = TENON_VALUE_TENSOR, .tensor = tensor};
}

tenon_value tenon_value_from_real(double real) {
  return {.kind = TENON_VALUE_REAL, .real = real};
}

tenon_value tenon_value_from_integer(int64_t integer) {
  return {.kind = TENON_VALUE_INTEGER, .integer = integer};
}

tenon_status tenon_tensor_retain(const tenon_tensor* tensor, tenon_tensor** copy) {
  return retain(tensor, copy);
}

void tenon_tensor_release(tenon_tensor* tensor) {
  release(tensor);
}

tenon_status tenon_tensor_get_info(const tenon_tensor* tensor, tenon_tensor_info* info) {
  return produce(info, [&] {
    const Tensor& x = from_c(tensor);
    return tenon_tensor_info{.device = to_c(x.device()),
                             .shape = list_to_c(x.shape),
                             .strides = list_to_c(x.strides),
                             .element_count = x.numel().fixed(),
                             .dtype = x.dtype,
                             .flags = flags_of(x)};
  });
}

tenon_status tenon_tensor_size(const tenon_tensor* tensor, int64_t dim, int64_t* size) {
  return produce(size, [&] {
    const Tensor& x = from_c(tensor);
    return x.shape[wrap_dim("size", dim, x.rank())].fixed();
  });
}

tenon_status tenon_tensor_data(const tenon_tensor* tensor, void** data) {
  return produce(data, [&] {
    const Tensor& x = from_c(tensor);
    forbid_during_capture("data");
    x.storage->require_ready("data");
    if (x.device().is_host()) x.storage->use_on(x.device().default_stream());
    return x.data();
  });
}

tenon_status tenon_tensor_read(const tenon_tensor* tensor, tenon_dtype dtype, void* data,
                               size_t bytes) {
  return guarded([&] {
    const Tensor& x = from_c(tensor);
    const DType type = dtype_or(dtype, x.dtype);
    check_buffer("read", data, bytes, x.shape, type);
    read("read", x, type, data);
  });
}

tenon_status tenon_tensor_item(const tenon_tensor* tensor, tenon_dtype dtype, void* value) {
  return guarded([&] {
    const Tensor& x = from_c(tensor);
    if (x.numel() != 1) reject("item", "needs exactly one element, but ", x, " has ", x.numel());
    const DType type = dtype_or(dtype, x.dtype);
    check_dtype("item", type);
    required(value, "the pointer for the result");
    if (type == x.dtype || !is_integer(type)) return read("item", x, type, value);
    const Scalar whole = item("item", x).converted("item", type);
    fill(from_blob(value, {}, {}, type, host_device(), {}), whole);
  });
}

tenon_status tenon_tensor_to_string(const tenon_tensor* tensor, char** text) {
  return produce(text, [&] { return new_string(print(from_c(tensor))); });
}

tenon_status tenon_tensor_format(const tenon_tensor* tensor, const tenon_print_options* options,
                                 char** text) {
  return produce(text, [&] {
    return new_string(
        print(from_c(tensor), sized_from_c("print", *required(options, "the options"))));
  });
}

tenon_status tenon_tensor_freeze(const tenon_tensor* tensor) {
  return guarded([&] {
    forbid_during_capture("freeze");
    from_c(tensor).storage->freeze();
  });
}

tenon_status tenon_copy(const tenon_tensor* target, tenon_value source, int32_t non_blocking) {
  return guarded([&] {
    const Argument value = from_c(source);
    if (!value.tensor()) return fill(from_c(target), value.number());
    copy(from_c(target), *value.tensor(), non_blocking != 0);
  });
}

tenon_status tenon_to(const tenon_tensor* x, tenon_dtype dtype, tenon_device* device,
                      tenon_tensor** result) {
  return produce_handle(result, [&] {
    const Tensor& source = from_c(x);
    return to(source, dtype_or(dtype, source.dtype), device ? from_c(device) : source.device());
  });
}

tenon_status tenon_clone(const tenon_tensor* x, tenon_tensor** result) {
  return produce_handle(result, [&] { return clone(from_c(x)); });
}

tenon_status tenon_contiguous(const tenon_tensor* x, tenon_tensor** result) {
  return produce_handle(result, [&] { return contiguous(from_c(x)); });
}
