#include <atomic>

#include "backends/cuda_plugin/runtime/platform.hpp"
#include "system/library.hpp"
#include "system/threads.hpp"

namespace tenon::cuda {
namespace {

std::atomic<bool> has_exit_begun{false};

}  // namespace

const char* const kDriverLibrary = "libcuda.so.1";

const Advice kAdvice = {
    .no_driver = "install one or, in a container, have it mounted (docker run --gpus all)",
    .not_initialized = "this process was probably forked from one that had used CUDA",
    .system_call_failed = "check that this process may open /dev/nvidia*",
    .not_ready = "check that nvidia-fabricmanager is running",
    .unknown = "reloading the nvidia_uvm kernel module often helps",
};

bool is_exiting() {
  return has_exit_begun;
}

void watch_for_exit() {
  system::at_unload([] { has_exit_begun = true; });
}

// The driver would load its compiler at the first use, on a worker. The compiler's exit handlers
// would then be newer than the one that stops the workers, and could run while one is inside it.
void preload_ptx_compiler() {
  system::preload_library("libnvidia-ptxjitcompiler.so.1");
}

}  // namespace tenon::cuda
