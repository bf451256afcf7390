#include "backends/cuda_plugin/runtime/platform.hpp"

namespace tenon::cuda {

const char* const kDriverLibrary = "nvcuda.dll";

const Advice kAdvice = {
    .no_driver = "install NVIDIA's display driver, which puts that file in the system's folder",
    .not_initialized = "check that nvidia-smi lists the GPU",
    .system_call_failed = "check the GPU's status in Device Manager",
    .not_ready = "wait until Windows has started, or restart it",
    .unknown = "check the GPU's status in Device Manager, and restart Windows after an update",
};

// Windows ends the workers before it runs any library's exit handlers, so no order matters.
void preload_ptx_compiler() {}

}  // namespace tenon::cuda
