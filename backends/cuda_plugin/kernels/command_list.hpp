// A command list is what nodes become: kernel launches and other stream work, which can be issued
// any number of times.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

using Nodes = std::span<const tenon_node* const>;

inline constexpr int kWideClusterBlocks = 16;  // A size that is not portable.

// All that the choice of a kernel may depend on, besides the node.
struct GpuInfo {
  // The compute capability, such as 90, that the running code was compiled for. It may be older
  // than the GPU's.
  int architecture;
  bool has_wgmma;
  int multiprocessors;
  int shared_bytes;  // The most shared memory that one block can have.
  // The most blocks in a cluster, even if each needs a whole multiprocessor. It is 1 before Hopper,
  // and may be small where MIG or MPS lends only part of a GPU.
  int max_cluster_size;
  int wide_clusters;  // How many of kWideClusterBlocks such blocks can run at once. It may be 0.
  // Whether a kernel may be cooperative, and have more than 4 KB of parameters. From Hopper on.
  bool can_run_megakernel;

  bool operator==(const GpuInfo&) const = default;
};

struct Launch {
  Kernel kernel;
  std::int64_t blocks;
  int threads;
  int shared_bytes = 0;
  int cluster_size = 1;
  bool is_cooperative = false;  // All its blocks run at once, and so may wait for each other.
};

// Asks for over half of a multiprocessor's shared memory, so that no two blocks share one.
// Otherwise blocks that start early, by programmatic dependent launch, crowd onto whichever
// multiprocessors are idle.
inline void limit_to_one_block_per_sm(const GpuInfo& gpu, Launch& launch) {
  if (gpu.architecture < kHopper) return;
  launch.shared_bytes = std::max(launch.shared_bytes, gpu.shared_bytes / 2 + 1);
}

// See generated/cache.hpp.
struct GeneratedKernel;
class KernelCache;

// A kernel launch, or a function that puts other work on a stream.
struct Command {
  // A generated kernel that does the same work, and takes over as soon as it is compiled.
  struct Generated {
    std::shared_ptr<GeneratedKernel> kernel;
    Launch launch{};
    std::size_t params_offset = 0;
  };

  Launch launch{};
  std::size_t params_offset = 0;  // In the list's own bytes.
  std::function<void(CUstream)> enqueue;
  Generated generated{};

  bool is_kernel() const { return !enqueue; }
  // Whether it can overlap its neighbours, by programmatic dependent launch.
  bool can_overlap() const { return is_kernel() && !launch.is_cooperative; }
};

class CommandList {
 public:
  // Without a cache, the list holds precompiled kernels alone.
  explicit CommandList(KernelCache* kernel_cache = nullptr) : kernel_cache_(kernel_cache) {}

  KernelCache* kernel_cache() const { return kernel_cache_; }

  template <class Params>
  void add(const Launch& launch, const Params& params) {
    static_assert(std::is_trivially_copyable_v<Params>);
    items_.push_back({launch, keep(std::as_bytes(std::span(&params, 1))), {}});
  }

  // Appends the launch of a generated kernel that is compiled.
  void add_generated(std::shared_ptr<GeneratedKernel> kernel, const Launch& launch,
                     std::span<const std::byte> params) {
    items_.emplace_back().generated = {std::move(kernel), launch, keep(params)};
  }

  // Has one that is not compiled yet take the place of the last command, once it is.
  void await_replacement(std::shared_ptr<GeneratedKernel> kernel, const Launch& launch,
                         std::span<const std::byte> params) {
    items_.back().generated = {std::move(kernel), launch, keep(params)};
    awaiting_.push_back(items_.size() - 1);
  }

  void add(std::function<void(CUstream)> enqueue) {
    items_.push_back({{}, {}, std::move(enqueue)});
  }

  const std::vector<Command>& items() const { return items_; }
  const void* params_at(std::size_t offset) const { return &params_[offset]; }
  // The positions of the commands that were given a replacement to await.
  const std::vector<std::size_t>& awaiting() const { return awaiting_; }

  // Keeps the memory, so that filling the list again allocates nothing.
  void clear() {
    items_.clear();
    params_.clear();
    awaiting_.clear();
    can_fault_ = false;
  }

  // Whether the next kernel should walk its rows backwards. Alternate kernels do, so each starts on
  // rows that the one before left in L2.
  bool reverses_row_order() const { return items_.size() % 2 == 1; }

  // Whether any kernel takes a Fault.
  bool can_fault() const { return can_fault_; }
  void allow_faults() { can_fault_ = true; }

 private:
  // Returns where the bytes lie.
  std::size_t keep(std::span<const std::byte> params) {
    const std::size_t offset = params_.size();
    params_.insert(params_.end(), params.begin(), params.end());
    params_.resize(round_up(params_.size(), alignof(std::max_align_t)));
    return offset;
  }

  KernelCache* kernel_cache_;
  std::vector<Command> items_;
  std::vector<std::size_t> awaiting_;
  std::vector<std::byte> params_;
  bool can_fault_ = false;
};

}  // namespace tenon::cuda
