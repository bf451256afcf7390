// The only use of the CUDA runtime, with which nvcc registers each kernel under its host address.
#include "backends/cuda_plugin/runtime/lookup.hpp"

#include <cuda_runtime_api.h>

#include "backends/cuda_plugin/runtime/driver.hpp"

namespace tenon::cuda {

CUfunction find_function(Kernel kernel) {
  cudaFunction_t function = nullptr;
  check(static_cast<CUresult>(cudaGetFuncBySymbol(&function, kernel)), "load a kernel");
  return function;
}

}  // namespace tenon::cuda
