#include "backends/cuda_plugin/runtime/explain.hpp"

#include <optional>

#include "backends/cuda_plugin/runtime/driver.hpp"
#include "backends/cuda_plugin/runtime/platform.hpp"
#include "system/process.hpp"

namespace tenon::cuda {
namespace {

using namespace std::string_literals;

// A newer driver can give this, but CUDA 12's header has no name for it.
constexpr int kCallNeedsNewerDriver = 36;

std::string visible_devices() {
  const std::optional<std::string> value = system::environment_variable("CUDA_VISIBLE_DEVICES");
  if (!value) return "CUDA_VISIBLE_DEVICES is not set; check that nvidia-smi lists it";
  if (value->empty()) return "CUDA_VISIBLE_DEVICES is empty, which hides every GPU";
  return "CUDA_VISIBLE_DEVICES is \"" + *value + '"';
}

// Why a machine's GPU cannot be used. The driver's own words are terse, and a stub has none.
std::optional<std::string> setup_problem(CUresult result) {
  switch (static_cast<int>(result)) {
    case CUDA_ERROR_NOT_INITIALIZED: return "initialisation failed; "s + kAdvice.not_initialized;
    case CUDA_ERROR_STUB_LIBRARY:
      return driver().path + " is the toolkit's link stub, not a driver; take its folder off the " +
             "library search path";
    case kDriverTooOld:
    case kCallNeedsNewerDriver:
      return "the driver is too old: it supports CUDA " + version_text(driver().version) +
             " and this plugin was built with CUDA " + version_text(CUDA_VERSION) +
             "; update it, or use a plugin built with an older CUDA";
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
      return "the GPU is in exclusive use by another process, or prohibited; see its compute mode "
             "in nvidia-smi";
    case CUDA_ERROR_NO_DEVICE: return "no GPU is visible: " + visible_devices();
    case CUDA_ERROR_INVALID_DEVICE: return "no such GPU is visible: " + visible_devices();
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
      return "the plugin has no kernels for this GPU, having been built for " TENON_ARCHITECTURES
             "; rebuild it with the GPU's in CMAKE_CUDA_ARCHITECTURES";
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
      return "this GPU needs the driver's PTX compiler, and its library (ptxjitcompiler) is "
             "missing; reinstall the driver";
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      return "this GPU needs the plugin's PTX, which is too new for the driver; update the driver";
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
      return "this GPU needs the plugin's PTX, and compiling it is disabled; unset "
             "CUDA_DISABLE_PTX_JIT and CUDA_DISABLE_JIT";
    case CUDA_ERROR_OPERATING_SYSTEM:
      return "an operating system call failed; "s + kAdvice.system_call_failed;
    case CUDA_ERROR_SYSTEM_NOT_READY:
      return "the driver's services are not ready; "s + kAdvice.not_ready;
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
      return "the display driver and the CUDA driver " + driver().path +
             " differ in version; reboot after an update, or reinstall the driver";
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
      return "the forward-compatibility package " + driver().path +
             " does not support this GPU; take its folder off the library search path";
    case CUDA_ERROR_UNKNOWN: return "the driver gave no reason; "s + kAdvice.unknown;
    default: return std::nullopt;
  }
}

std::string drivers_words(CUresult result) {
  const char* text = nullptr;
  if (driver().cuGetErrorString != nullptr) driver().cuGetErrorString(result, &text);
  return text != nullptr ? text : "the driver failed";
}

}  // namespace

std::string explain(CUresult result) {
  const std::optional<std::string> problem = setup_problem(result);
  return (problem ? *problem : drivers_words(result)) + " (CUDA error " + std::to_string(result) +
         ")";
}

tenon_status status_of(CUresult result) {
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return TENON_ERROR_OUT_OF_MEMORY;
  if (result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
      result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD) {
    return TENON_ERROR_CAPTURE;
  }
  return setup_problem(result) ? TENON_ERROR_UNAVAILABLE : TENON_ERROR_DEVICE;
}

bool is_sticky(CUresult result) {
  constexpr int kContained = 226;  // These two have no name in early CUDA 12.
  constexpr int kTensorMemoryLeak = 721;
  switch (static_cast<int>(result)) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case kContained:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case kTensorMemoryLeak: return true;
    default: return result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED;
  }
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
}

}  // namespace tenon::cuda
