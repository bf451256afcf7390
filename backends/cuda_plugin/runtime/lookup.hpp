// Finds the driver's function for a precompiled kernel.
#pragma once

#include <cuda.h>

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

// Loads the kernel into the current context. A plugin has one of two definitions: that of
// lookup.cpp, or where nvcc cannot compile host code, that of ../tables.
CUfunction find_function(Kernel kernel);

}  // namespace tenon::cuda
