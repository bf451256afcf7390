// Preloaded into a test, this makes the real driver look like that of a small share of a GPU: it
// has no room for a cluster of more than TENON_TEST_LARGEST_CLUSTER blocks, and launches none.
#include <cuda.h>
#include <cudaTypedefs.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>

#include "tests/cuda/driver_hook.hpp"

namespace tenon::test {
namespace {

PFN_cuOccupancyMaxActiveClusters_v11070 real_count_clusters;
PFN_cuLaunchKernelEx_v11060 real_launch;
PFN_cuGraphKernelNodeSetAttribute_v11000 real_set_attribute;

bool is_too_large(const CUlaunchAttribute& attribute) {
  return attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
         attribute.value.clusterDim.x > std::stoul(std::getenv("TENON_TEST_LARGEST_CLUSTER"));
}

bool fits(const CUlaunchConfig& config) {
  return std::ranges::none_of(std::span(config.attrs, config.numAttrs), is_too_large);
}

CUresult count_clusters(int* count, CUfunction function, const CUlaunchConfig* config) {
  *count = 0;
  return fits(*config) ? real_count_clusters(count, function, config) : CUDA_SUCCESS;
}

CUresult launch(const CUlaunchConfig* config, CUfunction function, void** params, void** extra) {
  if (!fits(*config)) return CUDA_ERROR_INVALID_CLUSTER_SIZE;
  return real_launch(config, function, params, extra);
}

CUresult set_attribute(CUgraphNode node, CUlaunchAttributeID id,
                       const CUlaunchAttributeValue* value) {
  if (is_too_large({.id = id, .value = *value})) return CUDA_ERROR_INVALID_CLUSTER_SIZE;
  return real_set_attribute(node, id, value);
}

}  // namespace

void hook_driver_function(std::string_view name, void*& address) {
  if (name == "cuLaunchKernelEx") wrap(address, real_launch, launch);
  if (name == "cuGraphKernelNodeSetAttribute") wrap(address, real_set_attribute, set_attribute);
  if (name == "cuOccupancyMaxActiveClusters") wrap(address, real_count_clusters, count_clusters);
}

}  // namespace tenon::test
