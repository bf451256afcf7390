// Launches command lists that may never come again, as for a length that is met once.
//
// Such work is bound by the host: launching a kernel onto a stream takes longer than a small one
// runs. Giving a node of an instantiated graph another kernel and parameters takes half as long. So
// the list is cut into short chains, each with a graph that is kept and rewritten, and the GPU runs
// one chain while the host rewrites the next.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "backends/cuda_plugin/runtime/stream.hpp"

namespace tenon::cuda {

class TransientLaunches {
 public:
  explicit TransientLaunches(KernelCache& cache) : commands_(&cache), spare_commands_(&cache) {}

  const CommandList& commands() const { return commands_; }

  // Replaces the commands. If it fails, nothing has changed.
  void update(const GpuInfo& gpu, Nodes nodes);

  // The stream must not be capturing.
  void launch(Stream& stream);

 private:
  // A longer chain keeps the GPU waiting for its start, and a shorter one overlaps fewer kernels.
  static constexpr std::size_t kChainLength = 12;

  // What a graph cannot change once it is instantiated, and where in the list it serves.
  struct ChainKey {
    std::size_t first_command;
    std::array<int, kChainLength> cluster_sizes;  // Zeros follow the last kernel.

    bool operator<(const ChainKey& other) const {
      return std::tie(first_command, cluster_sizes) <
             std::tie(other.first_command, other.cluster_sizes);
    }
  };

  struct Chain {
    int meetings = 0;
    Owned<CUgraph> graph;  // It owns the nodes.
    std::vector<CUgraphNode> nodes;
    Owned<CUgraphExec> instance;  // Null until the chain has been met often enough.
    // What the instance was last given. A loop launches the same commands many times.
    std::uint64_t version = 0;
    const Fault* fault = nullptr;
    int compiled_count = 0;  // Any kernel that is compiled later may be one of its own.
  };

  Chain* find_chain(std::size_t first, std::span<const Command> part);
  void build(Chain& chain, std::span<const Command> part, Stream& stream) const;
  void rewrite(Chain& chain, std::span<const Command> part, Stream& stream) const;

  CommandList commands_;
  CommandList spare_commands_;  // What an update fills first.
  std::uint64_t version_ = 0;   // Counts the updates.
  std::map<ChainKey, Chain> chains_;
};

}  // namespace tenon::cuda
