#include "backends/cuda_plugin/runtime/launcher.hpp"

#include <algorithm>
#include <climits>
#include <string>

#include "backends/cuda_plugin/kernels/generated/cache.hpp"
#include "backends/cuda_plugin/kernels/probe.hpp"
#include "backends/cuda_plugin/runtime/graphs.hpp"
#include "backends/cuda_plugin/runtime/lookup.hpp"

namespace tenon::cuda {
namespace {

constexpr int kFirstDriverWithProgrammaticLaunch = 12030;
constexpr int kTuringSharedBytes = 64 << 10;

int attribute(CUfunction function, CUfunction_attribute name) {
  int value = 0;
  check(driver().cuFuncGetAttribute(&value, name, function), "query a kernel");
  return value;
}

unsigned grid_size(const Launch& launch) {
  if (launch.blocks > INT_MAX) {
    throw Failure(TENON_ERROR_UNSUPPORTED, "the work needs " + std::to_string(launch.blocks) +
                                               " thread blocks, more than a GPU can launch");
  }
  return launch.blocks;
}

// A launch's configuration, with the attributes that it points to.
class LaunchConfig {
 public:
  LaunchConfig(const Launch& launch, CUstream stream) {
    config_.gridDimX = grid_size(launch);
    config_.blockDimX = launch.threads;
    config_.gridDimY = config_.gridDimZ = config_.blockDimY = config_.blockDimZ = 1;
    config_.sharedMemBytes = launch.shared_bytes;
    config_.hStream = stream;
    config_.attrs = attributes_;
    if (launch.is_cooperative) add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
    if (launch.cluster_size == 1) return;
    const auto blocks = static_cast<unsigned>(launch.cluster_size);
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {blocks, 1, 1};
  }
  LaunchConfig(const LaunchConfig&) = delete;
  LaunchConfig& operator=(const LaunchConfig&) = delete;

  void allow_programmatic_launch() {
    CUlaunchAttributeValue& value = add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    value.programmaticStreamSerializationAllowed = 1;
  }

  const CUlaunchConfig* get() const { return &config_; }

 private:
  CUlaunchAttributeValue& add(CUlaunchAttributeID id) {
    CUlaunchAttribute& added = attributes_[config_.numAttrs++];
    added.id = id;
    return added.value;
  }

  CUlaunchAttribute attributes_[2] = {};
  CUlaunchConfig config_{};
};

CUDA_KERNEL_NODE_PARAMS node_params(CUfunction function, const Launch& launch, void** arguments) {
  CUDA_KERNEL_NODE_PARAMS params{};
  params.func = function;
  params.gridDimX = grid_size(launch);
  params.blockDimX = launch.threads;
  params.gridDimY = params.gridDimZ = params.blockDimY = params.blockDimZ = 1;
  params.sharedMemBytes = launch.shared_bytes;
  params.kernelParams = arguments;
  return params;
}

// Blocks that take all the shared memory need a multiprocessor each, and no kernel needs more.
// The driver may answer that a size is invalid, or that no such cluster can be active.
int count_active_clusters(CUfunction probe, int blocks, int shared_bytes) {
  const LaunchConfig config({nullptr, blocks, kWarpSize, shared_bytes, blocks}, nullptr);
  int active = 0;
  const CUresult result = driver().cuOccupancyMaxActiveClusters(&active, probe, config.get());
  return result == CUDA_SUCCESS ? active : 0;
}

int find_max_cluster_size(CUfunction probe, int shared_bytes) {
  for (int blocks = kMostClusterBlocks; blocks > 1; --blocks) {
    if (count_active_clusters(probe, blocks, shared_bytes) > 0) return blocks;
  }
  return 1;
}

int count_wide_clusters(CUfunction probe, int shared_bytes) {
  const CUresult result =
      driver().cuFuncSetAttribute(probe, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  return result == CUDA_SUCCESS ? count_active_clusters(probe, kWideClusterBlocks, shared_bytes)
                                : 0;
}

}  // namespace

Launcher::Launcher(CUdevice device) {
  CUfunction probe = find_function(probe_kernel());
  gpu_.architecture = attribute(probe, CU_FUNC_ATTRIBUTE_PTX_VERSION);
  gpu_.has_wgmma =
      attribute(probe, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) == kProbeThreadsWithWgmma;
  gpu_.multiprocessors = device_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  gpu_.shared_bytes =
      device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  // Code for Turing makes Turing's choices on any GPU, so that any GPU can test them.
  if (gpu_.architecture < kAmpere) {
    gpu_.shared_bytes = std::min(gpu_.shared_bytes, kTuringSharedBytes);
  }
  gpu_.max_cluster_size = gpu_.architecture >= kHopper
                              ? find_max_cluster_size(function(probe_kernel()), gpu_.shared_bytes)
                              : 1;
  if (gpu_.max_cluster_size == kMostClusterBlocks) {
    gpu_.wide_clusters = count_wide_clusters(probe, gpu_.shared_bytes);
  }
  has_programmatic_launch_ =
      gpu_.architecture >= kHopper && driver().version >= kFirstDriverWithProgrammaticLaunch;
  gpu_.can_run_megakernel = has_programmatic_launch_ &&
                            device_attribute(device, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) != 0;
}

CUfunction Launcher::function(Kernel kernel) {
  const std::lock_guard lock(mutex_);
  if (const auto known = functions_.find(kernel); known != functions_.end()) return known->second;

  CUfunction function = find_function(kernel);
  const auto set = [&](CUfunction_attribute name, int value) {
    check(driver().cuFuncSetAttribute(function, name, value), "configure a kernel");
  };
  set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
      gpu_.shared_bytes - attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
  prefer_shared_memory(function);
  if (gpu_.wide_clusters > 0) set(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  functions_.emplace(kernel, function);
  return function;
}

Launcher::Call Launcher::choose(const CommandList& commands, const Command& command) {
  const auto& [kernel, launch, params_offset] = command.generated;
  if (kernel != nullptr && kernel->is_compiled()) {
    return {kernel->function, launch, commands.params_at(params_offset)};
  }
  return {function(command.launch.kernel), command.launch,
          commands.params_at(command.params_offset)};
}

bool Launcher::starts_early(const Command& command, LaunchMode mode) const {
  return mode == LaunchMode::kProgrammatic && has_programmatic_launch_ && command.can_overlap();
}

void Launcher::load(std::span<const Command> commands) {
  for (const Command& command : commands) {
    if (command.launch.kernel != nullptr) function(command.launch.kernel);
  }
}

void Launcher::issue(const CommandList& commands, const Command& command, CUstream stream,
                     Fault* fault, LaunchMode mode) {
  if (!command.is_kernel()) return command.enqueue(stream);
  const Call call = choose(commands, command);
  LaunchConfig config(call.launch, stream);
  if (starts_early(command, mode)) config.allow_programmatic_launch();
  void* arguments[] = {const_cast<void*>(call.params), &fault};
  check(driver().cuLaunchKernelEx(config.get(), call.function, arguments, nullptr),
        "launch a kernel");
}

void Launcher::issue(const CommandList& commands, std::span<const Command> part, CUstream stream,
                     Fault* fault, LaunchMode mode) {
  bool may_overlap = false;
  for (const Command& command : part) {
    issue(commands, command, stream, fault, may_overlap ? mode : LaunchMode::kSerial);
    may_overlap = command.can_overlap();
  }
}

CUgraphNode Launcher::add_node(CUgraph graph, std::span<const CUgraphNode> after,
                               const CommandList& commands, const Command& command, Fault* fault,
                               LaunchMode mode) {
  constexpr const char* kAction = "add a kernel to a CUDA graph";
  const Call call = choose(commands, command);
  void* arguments[] = {const_cast<void*>(call.params), &fault};
  const CUDA_KERNEL_NODE_PARAMS params = node_params(call.function, call.launch, arguments);
  const bool overlaps = kHasProgrammaticEdges && starts_early(command, mode);
  CUgraphNode node = nullptr;
  check(driver().cuGraphAddKernelNode(&node, graph, after.data(), overlaps ? 0 : after.size(),
                                      &params),
        kAction);
  const LaunchConfig config(call.launch, nullptr);
  for (const CUlaunchAttribute& attribute :
       std::span(config.get()->attrs, config.get()->numAttrs)) {
    check(driver().cuGraphKernelNodeSetAttribute(node, attribute.id, &attribute.value), kAction);
  }
  if (overlaps) add_programmatic_edge(graph, after.front(), node);
  return node;
}

void Launcher::set_node(CUgraphExec graph, CUgraphNode node, const CommandList& commands,
                        const Command& command, Fault* fault) {
  const Call call = choose(commands, command);
  void* arguments[] = {const_cast<void*>(call.params), &fault};
  const CUDA_KERNEL_NODE_PARAMS params = node_params(call.function, call.launch, arguments);
  check(driver().cuGraphExecKernelNodeSetParams(graph, node, &params), "update a CUDA graph");
}

}  // namespace tenon::cuda
