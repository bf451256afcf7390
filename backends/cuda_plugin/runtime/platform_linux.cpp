#include "backends/cuda_plugin/runtime/platform.hpp"
#include "system/library.hpp"

namespace tenon::cuda {

const char* const kDriverLibrary = "libcuda.so.1";

const Advice kAdvice = {
    .no_driver = "install one or, in a container, have it mounted (docker run --gpus all)",
    .not_initialized = "this process was probably forked from one that had used CUDA",
    .system_call_failed = "check that this process may open /dev/nvidia*",
    .not_ready = "check that nvidia-fabricmanager is running",
    .unknown = "reloading the nvidia_uvm kernel module often helps",
};

// The driver would load its compiler at the first use, on a worker. The compiler's exit handlers
// would then be newer than the one that stops the workers, and could run while one is inside it.
void preload_ptx_compiler() {
  system::preload_library("libnvidia-ptxjitcompiler.so.1");
}

}  // namespace tenon::cuda
