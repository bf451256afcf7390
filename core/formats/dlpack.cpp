#include "core/formats/dlpack.hpp"

#include <cstring>
#include <memory>
#include <type_traits>

#include "core/node/recording.hpp"
#include "core/ops/factories.hpp"
#include "core/runtime/registry.hpp"
#include "core/support/error.hpp"

namespace tenon::core {
namespace {

constexpr std::uint32_t kMajorVersion = 1;
constexpr std::uint64_t kReadOnlyFlag = 1;
constexpr std::uint8_t kBoolCode = 6;
constexpr std::int32_t kPinnedHostDevice = 3;

template <class Managed>
constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;

DLDataType type_to_dlpack(DType dtype) {
  std::uint8_t code = is_unsigned(dtype) ? kDLUInt : kDLInt;
  if (is_floating(dtype)) code = dtype == TENON_BFLOAT16 ? kDLBfloat : kDLFloat;
  if (dtype == TENON_BOOL) code = kBoolCode;
  return {code, static_cast<std::uint8_t>(8 * dtype_size(dtype)), 1};
}

DType type_from_dlpack(const DLDataType& type) {
  for (DType dtype = TENON_BOOL; dtype < std::ssize(kDTypes); ++dtype) {
    const DLDataType known = type_to_dlpack(dtype);
    if (type.code == known.code && type.bits == known.bits && type.lanes == 1) return dtype;
  }
  fail(TENON_ERROR_UNSUPPORTED, "from_dlpack: no element type has the code ", type.code, ", ",
       type.bits, " bits and ", type.lanes, " lanes");
}

Device& device_from_dlpack(const DLDevice& place) {
  std::int32_t type = 0;  // A newer library may give a value that the enumeration lacks.
  std::memcpy(&type, &place.device_type, sizeof type);
  if (type == kDLCPU || type == kPinnedHostDevice) return host_device();
  if (Device* device = find_dlpack_device(type, place.device_id)) return *device;
  fail(TENON_ERROR_UNAVAILABLE, "from_dlpack: no usable device has the DLPack type ", type,
       " and the index ", place.device_id, "; the plugin report says why");
}

Dims list_from_dlpack(const std::int64_t* values, int count) {
  if (count < 0 || (count > 0 && !values)) reject("from_dlpack", "the tensor has no valid shape");
  return Dims(std::span(values, count));
}

void order_before(const std::shared_ptr<Stream>& consumer, const Tensor& x) {
  const std::shared_ptr<Stream>& stream = consumer ? consumer : current_stream(x.device());
  if (&stream->device() != &x.device()) {
    reject("to_dlpack", "the stream is on ", stream->device(), ", and the tensor on ", x.device());
  }
  x.storage->use_on(stream);
  x.storage->order_after_users(*stream);
  if (!consumer) stream->synchronize();
}

// Keeps the tensor, into which the struct points, until the receiver has finished.
template <class Managed>
struct Export {
  Managed managed;
  Tensor tensor;
};

}  // namespace

template <class Managed>
Managed* to_dlpack(const Tensor& x, const std::shared_ptr<Stream>& consumer) {
  forbid_during_capture("to_dlpack");
  x.storage->require_ready("to_dlpack");
  const Device& device = x.device();
  const std::int32_t device_type = device.is_host() ? kDLCPU : device.dlpack_type();
  if (device_type == 0) fail(TENON_ERROR_UNSUPPORTED, "to_dlpack: DLPack has no type for ", device);
  if (!kIsVersioned<Managed> && !x.storage->is_writable()) {
    reject("to_dlpack", "the legacy struct cannot say that the tensor is read-only; clone it");
  }
  order_before(consumer, x);

  auto* owner = new Export<Managed>{{}, x};
  Managed& managed = owner->managed;
  managed.manager_ctx = owner;
  managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->manager_ctx); };
  managed.dl_tensor = {.data = x.data(),
                       .device = {static_cast<DLDeviceType>(device_type), device.index()},
                       .ndim = x.rank(),
                       .dtype = type_to_dlpack(x.dtype),
                       .shape = const_cast<int64_t*>(as_integers(owner->tensor.shape)),
                       .strides = const_cast<int64_t*>(as_integers(owner->tensor.strides))};
  if constexpr (kIsVersioned<Managed>) {
    managed.version = {kMajorVersion, 0};
    managed.flags = x.storage->is_writable() ? 0 : kReadOnlyFlag;
  }
  return &managed;
}

template <class Managed>
Tensor from_dlpack(Managed* managed, const Stream* producer) {
  bool is_read_only = false;
  if constexpr (kIsVersioned<Managed>) {
    if (managed->version.major != kMajorVersion) {
      fail(TENON_ERROR_UNSUPPORTED, "from_dlpack: the tensor is of DLPack ", managed->version.major,
           ", and Tenon reads version ", kMajorVersion);
    }
    is_read_only = (managed->flags & kReadOnlyFlag) != 0;
  }
  const DLTensor& source = managed->dl_tensor;
  const DType dtype = type_from_dlpack(source.dtype);
  const Dims shape = list_from_dlpack(source.shape, source.ndim);
  Dims strides = source.strides ? list_from_dlpack(source.strides, source.ndim) : Dims();
  for (int dim = 0; dim < strides.size(); ++dim) {
    if (shape[dim] <= 1) strides[dim] = 1;  // Any value is valid there, even a negative one.
  }
  Device& device = device_from_dlpack(source.device);
  if (producer) current_stream(device)->wait(*producer);

  void* data = source.data ? static_cast<std::byte*>(source.data) + source.byte_offset : nullptr;
  Tensor result = from_blob(data, shape, strides, dtype, device, [managed] {
    if (managed->deleter) managed->deleter(managed);
  });
  if (is_read_only) result.storage->protect();
  return result;
}

template DLManagedTensorVersioned* to_dlpack(const Tensor&, const std::shared_ptr<Stream>&);
template DLManagedTensor* to_dlpack(const Tensor&, const std::shared_ptr<Stream>&);
template Tensor from_dlpack(DLManagedTensorVersioned*, const Stream*);
template Tensor from_dlpack(DLManagedTensor*, const Stream*);

}  // namespace tenon::core
