#include "backends/cuda_plugin/runtime/device.hpp"

#include <cstdio>
#include <new>
#include <utility>

#include "backends/cuda_plugin/runtime/explain.hpp"
#include "backends/cuda_plugin/runtime/platform.hpp"

namespace tenon::cuda {
namespace {

constexpr int kDlpackCuda = 2;

void describe(CUdevice handle, tenon_device_properties& properties) {
  char name[128] = {};
  std::size_t bytes = 0;
  check(driver().cuDeviceGetName(name, sizeof name, handle), "query the GPU");
  check(driver().cuDeviceTotalMem(&bytes, handle), "query the GPU");
  properties.dlpack_device_type = kDlpackCuda;
  properties.memory_bytes = bytes;
  std::snprintf(properties.description, sizeof properties.description,
                "%s, compute capability %d.%d, driver for CUDA %s", name,
                device_attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                device_attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                version_text(driver().version).c_str());
}

}  // namespace

std::unique_ptr<Device> Device::open(const tenon_host& host, int index,
                                     tenon_device_properties& properties) {
  require_live_process();
  CUdevice handle = 0;
  check(driver().cuDeviceGet(&handle, index), "open the GPU");
  describe(handle, properties);
  const auto context = std::make_shared<Context>(handle);
  std::unique_ptr<Device> device;
  context->run([&] { device = std::make_unique<Device>(host, handle, context); });
  watch_for_exit();  // The CUDA runtime, if it is used, has now registered its own clean-up.
  return device;
}

Device::Device(const tenon_host& host, CUdevice handle, std::shared_ptr<Context> context)
    : context_(std::move(context)),
      launcher_(handle),
      jit_(host, *context_, launcher_.gpu()),
      memory_(handle, deferred_) {}

std::shared_ptr<Fault> Device::create_fault() {
  deferred_.collect();
  auto* const fault = new (pinned_.allocate(sizeof(Fault))) Fault{};
  fault->target = fault;
  return {fault, [this](Fault* unused) { pinned_.deallocate(unused); }};
}

}  // namespace tenon::cuda
