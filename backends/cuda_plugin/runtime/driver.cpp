#include "backends/cuda_plugin/runtime/driver.hpp"

#include <atomic>
#include <mutex>

#include "backends/cuda_plugin/runtime/explain.hpp"
#include "backends/cuda_plugin/runtime/platform.hpp"
#include "system/library.hpp"
#include "system/threads.hpp"

namespace tenon::cuda {
namespace {

constexpr int kOldestDriver = CUDA_VERSION / 1000 * 1000;

std::atomic<bool> forked{false};

// Never destroyed: a program's static destructors may still call the plugin.
Driver& table() {
  static auto* const instance = new Driver;
  return *instance;
}

[[noreturn]] void fail_on_missing(const char* name) {
  throw Failure(TENON_ERROR_UNAVAILABLE, "the NVIDIA driver " + table().path + " lacks " + name +
                                             "; reinstall or update the driver");
}

void* exported(const system::Library& library, const char* name) {
  void* const symbol = library.find<void>(name);
  if (symbol == nullptr) fail_on_missing(name);
  return symbol;
}

system::Library open_library() {
  try {
    const system::Library library = system::Library::open_installed(kDriverLibrary);
    table().path = kDriverLibrary;
    return library;
  } catch (const system::Error& error) {
    throw Failure(TENON_ERROR_UNAVAILABLE,
                  std::string("no NVIDIA driver (") + error.what() + "); " + kAdvice.no_driver);
  }
}

void check_version(const system::Library& library) {
  void* const get_version = exported(library, "cuDriverGetVersion");
  if (const std::string path = system::library_holding(get_version); !path.empty()) {
    table().path = path;
  }
  constexpr const char* kAction = "use the NVIDIA driver";
  check(reinterpret_cast<PFN_cuDriverGetVersion_v2020>(get_version)(&table().version), kAction);
  if (table().version < kOldestDriver) throw DriverFailure(kDriverTooOld, kAction);
}

void resolve_functions(const system::Library& library) {
  const auto get_address =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(exported(library, "cuGetProcAddress_v2"));
  const auto resolve = [&](const char* name, int version) {
    void* address = nullptr;
    if (version > table().version) return address;
    get_address(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    if (address == nullptr) fail_on_missing(name);
    return address;
  };
#define TENON_RESOLVE(name, version) \
  table().name = reinterpret_cast<PFN_##name##_v##version>(resolve(#name, version));
  TENON_DRIVER_FUNCTIONS(TENON_RESOLVE)
  TENON_NEWER_DRIVER_FUNCTIONS(TENON_RESOLVE)
#undef TENON_RESOLVE
}

}  // namespace

int start_driver() {
  static std::mutex mutex;
  static bool started = false;
  require_live_process();
  const std::lock_guard lock(mutex);
  if (!started) {
    const system::Library library = open_library();
    check_version(library);
    resolve_functions(library);
    check(driver().cuInit(0), "start the NVIDIA driver");
    system::at_fork(nullptr, nullptr, [] { forked = true; });
    watch_for_exit();
    started = true;
  }
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "count the GPUs");
  if (count == 0) throw DriverFailure(CUDA_ERROR_NO_DEVICE, "find a GPU");
  return count;
}

const Driver& driver() {
  return table();
}

void require_live_process() {
  if (forked) {
    throw Failure(TENON_ERROR_UNAVAILABLE,
                  "CUDA cannot be used in a child forked after it started; fork before the first "
                  "use of the GPU, or exec a new program");
  }
  if (is_exiting()) {
    throw Failure(TENON_ERROR_UNAVAILABLE, "CUDA cannot be used after main has ended");
  }
}

DriverFailure::DriverFailure(CUresult result, const char* action)
    : Failure(status_of(result), std::string("cannot ") + action + ": " + explain(result)),
      result_(result) {}

Owned<CUstream> create_stream() {
  CUstream stream = nullptr;
  check(driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "create a stream");
  return Owned<CUstream>(stream);
}

Owned<CUevent> create_event(bool timed) {
  CUevent event = nullptr;
  check(driver().cuEventCreate(&event, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING),
        "create an event");
  return Owned<CUevent>(event);
}

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check(driver().cuStreamIsCapturing(stream, &status), "use the stream");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

int device_attribute(CUdevice device, CUdevice_attribute name) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, name, device), "query the GPU");
  return value;
}

void prefer_shared_memory(CUfunction function) {
  check(driver().cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                    CU_SHAREDMEM_CARVEOUT_MAX_SHARED),
        "configure a kernel");
}

}  // namespace tenon::cuda
