#include "tests/generated/driver_spy.hpp"

#include <cuda.h>
#include <cudaTypedefs.h>

#include <mutex>
#include <set>
#include <string_view>

#include "tests/cuda/driver_hook.hpp"

namespace tenon::test {

DriverCalls driver_calls;

namespace {

PFN_cuLinkCreate_v6050 real_create_linker;
PFN_cuModuleGetFunction_v2000 real_get_function;
PFN_cuLaunchKernelEx_v11060 real_launch;
PFN_cuGraphAddKernelNode_v12000 real_add_node;
PFN_cuGraphExecKernelNodeSetParams_v12000 real_set_node;

std::mutex functions_mutex;
auto& generated_functions = *new std::set<CUfunction>;  // A worker may outlive main.

bool is_generated(CUfunction function) {
  const std::lock_guard lock(functions_mutex);
  return generated_functions.contains(function);
}

CUresult create_linker(unsigned count, CUjit_option* options, void** values, CUlinkState* linker) {
  ++driver_calls.compilations_begun;
  return real_create_linker(count, options, values, linker);
}

CUresult get_function(CUfunction* function, CUmodule module, const char* name) {
  const CUresult result = real_get_function(function, module, name);
  const std::lock_guard lock(functions_mutex);
  generated_functions.insert(*function);
  ++driver_calls.kernels_compiled;
  return result;
}

CUresult launch(const CUlaunchConfig* config, CUfunction function, void** params, void** extra) {
  if (is_generated(function)) ++driver_calls.launches;
  return real_launch(config, function, params, extra);
}

CUresult add_node(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, std::size_t count,
                  const CUDA_KERNEL_NODE_PARAMS* params) {
  if (is_generated(params->func)) ++driver_calls.launches;
  return real_add_node(node, graph, after, count, params);
}

CUresult set_node(CUgraphExec graph, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* params) {
  const CUresult result = real_set_node(graph, node, params);
  if (result == CUDA_SUCCESS && is_generated(params->func)) ++driver_calls.node_updates;
  return result;
}

}  // namespace

void hook_driver_function(std::string_view name, void*& address) {
  if (name == "cuLinkCreate") wrap(address, real_create_linker, create_linker);
  if (name == "cuModuleGetFunction") wrap(address, real_get_function, get_function);
  if (name == "cuLaunchKernelEx") wrap(address, real_launch, launch);
  if (name == "cuGraphAddKernelNode") wrap(address, real_add_node, add_node);
  if (name == "cuGraphExecKernelNodeSetParams") wrap(address, real_set_node, set_node);
}

}  // namespace tenon::test
