// What a node comes to: a short list of kernel launches, which can be issued any number of times.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

using Nodes = std::span<const tenon_node* const>;

// All that the choice of a kernel may depend on, besides the node.
struct GpuInfo {
  int architecture;  // That the running code was compiled for, which may be older than the GPU's.
  bool has_wgmma;
  int multiprocessors;
  int shared_bytes;  // The most that one block can have.
  // The most blocks in a cluster, even if each needs a whole multiprocessor. It is 1 before Hopper,
  // and may be small where MIG or MPS lends only part of a GPU.
  int max_cluster_size;
};

struct Launch {
  Kernel kernel;
  std::int64_t blocks;
  int threads;
  int shared_bytes = 0;
  int cluster_size = 1;
};

// Blocks that start early crowd onto the idle multiprocessors, unless each needs most of one.
inline void limit_to_one_block_per_sm(const GpuInfo& gpu, Launch& launch) {
  if (gpu.architecture < kHopper) return;
  launch.shared_bytes = std::max(launch.shared_bytes, gpu.shared_bytes / 2 + 1);
}

// A kernel launch, or some other call that puts work on a stream.
struct Command {
  Launch launch{};
  std::shared_ptr<const void> params;
  std::function<void(CUstream)> enqueue;

  bool is_kernel() const { return !enqueue; }
};

class CommandList {
 public:
  template <class Params>
  void add(const Launch& launch, const Params& params) {
    items_.push_back({launch, std::make_shared<const Params>(params), {}});
  }

  void add(std::function<void(CUstream)> enqueue) {
    items_.push_back({{}, {}, std::move(enqueue)});
  }

  const std::vector<Command>& items() const { return items_; }

  // Whether the next kernel should take its rows from the last to the first. Kernels take turns at
  // that, so that each starts with what the one before left in the cache.
  bool reverses_row_order() const { return items_.size() % 2 == 1; }

  // Whether any kernel takes a Fault.
  bool can_fault() const { return can_fault_; }
  void allow_faults() { can_fault_ = true; }

 private:
  std::vector<Command> items_;
  bool can_fault_ = false;
};

}  // namespace tenon::cuda
