#include "backends/cuda_plugin/runtime/platform.hpp"
#include "system/library.hpp"
#include "system/threads.hpp"

namespace tenon::cuda {

const char* const kDriverLibrary = "nvcuda.dll";

const Advice kAdvice = {
    .no_driver = "install NVIDIA's display driver, which puts that file in the system's folder",
    .not_initialized = "check that nvidia-smi lists the GPU",
    .system_call_failed = "check the GPU's status in Device Manager",
    .not_ready = "wait until Windows has started, or restart it",
    .unknown = "check the GPU's status in Device Manager, and restart Windows after an update",
};

// A program's own destructors run before this is true, and those of its DLLs after.
bool is_exiting() {
  static const auto is_shutting_down =
      system::Library::open_installed("ntdll.dll").find<bool()>("RtlDllShutdownInProgress");
  return is_shutting_down();
}

// No handler is needed, but the plugin must stay loaded.
void watch_for_exit() {
  system::at_unload([] {});
}

// Windows ends the workers before it runs any library's exit handlers.
void preload_ptx_compiler() {}

}  // namespace tenon::cuda
