// The NVIDIA driver, opened at run time so that its absence can be explained.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <memory>
#include <string>
#include <type_traits>

#include "backends/common/failure.hpp"

namespace tenon::cuda {

using backend::Failure;

// Every function needed, with the version that fixes its signature. None is newer than CUDA 12.0.
#define TENON_DRIVER_FUNCTIONS(X)             \
  X(cuInit, 2000)                             \
  X(cuGetErrorString, 6000)                   \
  X(cuDeviceGetCount, 2000)                   \
  X(cuDeviceGet, 2000)                        \
  X(cuDeviceGetName, 2000)                    \
  X(cuDeviceGetAttribute, 2000)               \
  X(cuDeviceTotalMem, 3020)                   \
  X(cuDevicePrimaryCtxRetain, 7000)           \
  X(cuCtxGetId, 12000)                        \
  X(cuCtxPushCurrent, 4000)                   \
  X(cuCtxPopCurrent, 4000)                    \
  X(cuThreadExchangeStreamCaptureMode, 10010) \
  X(cuMemGetInfo, 3020)                       \
  X(cuMemAlloc, 3020)                         \
  X(cuMemFree, 3020)                          \
  X(cuMemPoolCreate, 11020)                   \
  X(cuMemPoolSetAttribute, 11020)             \
  X(cuMemPoolGetAttribute, 11020)             \
  X(cuMemPoolTrimTo, 11020)                   \
  X(cuMemAllocFromPoolAsync, 11020)           \
  X(cuMemFreeAsync, 11020)                    \
  X(cuMemHostAlloc, 2020)                     \
  X(cuMemFreeHost, 2000)                      \
  X(cuMemcpyHtoDAsync, 3020)                  \
  X(cuMemcpyDtoHAsync, 3020)                  \
  X(cuMemsetD8Async, 3020)                    \
  X(cuStreamCreate, 2000)                     \
  X(cuStreamDestroy, 4000)                    \
  X(cuStreamGetCtx, 9020)                     \
  X(cuStreamSynchronize, 2000)                \
  X(cuStreamWaitEvent, 3020)                  \
  X(cuStreamIsCapturing, 10000)               \
  X(cuStreamBeginCapture, 10010)              \
  X(cuStreamEndCapture, 10000)                \
  X(cuStreamGetCaptureInfo, 11030)            \
  X(cuStreamUpdateCaptureDependencies, 11030) \
  X(cuEventCreate, 2000)                      \
  X(cuEventDestroy, 4000)                     \
  X(cuEventRecord, 2000)                      \
  X(cuEventQuery, 2000)                       \
  X(cuEventSynchronize, 2000)                 \
  X(cuEventElapsedTime, 2000)                 \
  X(cuGraphCreate, 10000)                     \
  X(cuGraphAddKernelNode, 12000)              \
  X(cuGraphKernelNodeSetAttribute, 11000)     \
  X(cuGraphAddChildGraphNode, 10000)          \
  X(cuGraphDestroy, 10000)                    \
  X(cuGraphInstantiateWithFlags, 11040)       \
  X(cuGraphExecKernelNodeSetParams, 12000)    \
  X(cuGraphExecUpdate, 12000)                 \
  X(cuGraphExecDestroy, 10000)                \
  X(cuGraphLaunch, 10000)                     \
  X(cuUserObjectCreate, 11030)                \
  X(cuGraphRetainUserObject, 11030)           \
  X(cuTensorMapEncodeTiled, 12000)            \
  X(cuTensorMapEncodeIm2col, 12000)           \
  X(cuLinkCreate, 6050)                       \
  X(cuLinkAddData, 6050)                      \
  X(cuLinkComplete, 5050)                     \
  X(cuLinkDestroy, 5050)                      \
  X(cuLibraryLoadData, 12000)                 \
  X(cuLibraryGetKernel, 12000)                \
  X(cuKernelGetFunction, 12000)               \
  X(cuModuleLoadData, 2000)                   \
  X(cuModuleGetFunction, 2000)                \
  X(cuFuncGetAttribute, 2020)                 \
  X(cuFuncSetAttribute, 9000)                 \
  X(cuOccupancyMaxActiveClusters, 11070)      \
  X(cuLaunchKernelEx, 11060)

// Those of conditional nodes and programmatic edges. They stay null if the driver is older.
#if CUDA_VERSION >= 12040
#define TENON_NEWER_DRIVER_FUNCTIONS(X) \
  X(cuGraphAddDependencies, 12030)      \
  X(cuGraphAddNode, 12030)              \
  X(cuGraphConditionalHandleCreate, 12030)
#else
#define TENON_NEWER_DRIVER_FUNCTIONS(X)
#endif

// <cuda.h> renames some members with macros, as it does every use of them.
struct Driver {
#define TENON_DECLARE(name, version) PFN_##name##_v##version name = nullptr;
  TENON_DRIVER_FUNCTIONS(TENON_DECLARE)
  TENON_NEWER_DRIVER_FUNCTIONS(TENON_DECLARE)
#undef TENON_DECLARE

  int version = 0;  // The CUDA version that it supports: 1000 * major + 10 * minor.
  std::string path;
};

// Opens and initialises the driver, unless that has been done, and counts its devices.
int start_driver();

// Valid once start_driver has succeeded.
const Driver& driver();

// Throws in a forked child and during exit, where no driver call may be made.
void require_live_process();

class DriverFailure : public Failure {
 public:
  DriverFailure(CUresult result, const char* action);

  CUresult result() const { return result_; }

 private:
  CUresult result_;
};

// `action` completes the words "cannot ...".
inline void check(CUresult result, const char* action) {
  if (result != CUDA_SUCCESS) throw DriverFailure(result, action);
}

struct Destroy {
  void operator()(CUstream stream) const { driver().cuStreamDestroy(stream); }
  void operator()(CUevent event) const { driver().cuEventDestroy(event); }
  void operator()(CUgraph graph) const { driver().cuGraphDestroy(graph); }
  void operator()(CUgraphExec graph) const { driver().cuGraphExecDestroy(graph); }
  void operator()(CUlinkState linker) const { driver().cuLinkDestroy(linker); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy>;

Owned<CUstream> create_stream();
Owned<CUevent> create_event(bool timed = false);
bool is_capturing(CUstream stream);
int device_attribute(CUdevice device, CUdevice_attribute name);

// Every kernel gets this, since kernels overlap on a multiprocessor only if they divide its cache
// in the same way.
void prefer_shared_memory(CUfunction function);

inline CUdeviceptr device_address(const void* data) {
  return reinterpret_cast<CUdeviceptr>(data);
}

}  // namespace tenon::cuda
