#include "backends/cuda_plugin/runtime/transient.hpp"

#include <algorithm>
#include <utility>

#include "backends/cuda_plugin/kernels/dispatch.hpp"
#include "backends/cuda_plugin/runtime/graphs.hpp"

namespace tenon::cuda {
namespace {

// Instantiating a graph costs about what this many launches of it save.
constexpr int kMeetingsForGraph = 6;
constexpr std::size_t kShortestChain = 3;  // Fewer kernels save less than a graph's launch costs.
constexpr std::size_t kMostChains = 512;   // Bounds the memory of the graphs.

}  // namespace

void TransientLaunches::update(const GpuInfo& gpu, Nodes nodes) {
  spare_commands_.clear();
  for (std::size_t first = 0; first < nodes.size();) {
    first += emit_nodes(gpu, nodes, first, spare_commands_);
  }
  std::swap(commands_, spare_commands_);
  ++version_;
}

void TransientLaunches::launch(Stream& stream) {
  const std::span<const Command> all = commands_.items();
  for (std::size_t first = 0; first < all.size(); first += kChainLength) {
    const auto part = all.subspan(first, std::min(kChainLength, all.size() - first));
    Chain* const chain = find_chain(first, part);
    if (chain == nullptr) {
      stream.device().launcher().issue(commands_, part, stream.handle(), stream.fault().get(),
                                       LaunchMode::kProgrammatic);
      continue;
    }
    if (chain->instance) {
      rewrite(*chain, part, stream);
    } else {
      build(*chain, part, stream);
    }
    check(driver().cuGraphLaunch(chain->instance.get(), stream.handle()), "launch a CUDA graph");
  }
  stream.device().jit().note_launches(commands_);
}

// Counts a meeting. Null if the commands are better issued one by one.
TransientLaunches::Chain* TransientLaunches::find_chain(std::size_t first,
                                                        std::span<const Command> part) {
  if (part.size() < kShortestChain || !std::ranges::all_of(part, &Command::can_overlap))
    return nullptr;
  ChainKey key{first, {}};
  std::ranges::transform(part, key.cluster_sizes.begin(),
                         [](const Command& command) { return command.launch.cluster_size; });
  if (chains_.size() == kMostChains && !chains_.contains(key)) return nullptr;
  Chain& chain = chains_[key];
  return chain.instance || ++chain.meetings >= kMeetingsForGraph ? &chain : nullptr;
}

void TransientLaunches::build(Chain& chain, std::span<const Command> part, Stream& stream) const {
  Launcher& launcher = stream.device().launcher();
  chain.compiled_count = stream.device().jit().compiled_count();
  chain.graph = create_graph();
  chain.nodes.clear();
  for (const Command& command : part) {
    const bool is_first = chain.nodes.empty();
    chain.nodes.push_back(launcher.add_node(
        chain.graph.get(), std::span(chain.nodes).last(is_first ? 0 : 1), commands_, command,
        stream.fault().get(), is_first ? LaunchMode::kSerial : LaunchMode::kProgrammatic));
  }
  chain.instance = instantiate(chain.graph);
  chain.version = version_;
  chain.fault = stream.fault().get();
}

// Launches of the instance that are still running keep what they were given.
void TransientLaunches::rewrite(Chain& chain, std::span<const Command> part, Stream& stream) const {
  Fault* const fault = stream.fault().get();
  const int compiled_count = stream.device().jit().compiled_count();
  if (chain.version == version_ && chain.fault == fault && chain.compiled_count == compiled_count) {
    return;
  }
  chain.fault = nullptr;  // In case a node is refused.
  for (std::size_t i = 0; i < part.size(); ++i) {
    stream.device().launcher().set_node(chain.instance.get(), chain.nodes[i], commands_, part[i],
                                        fault);
  }
  chain.version = version_;
  chain.fault = fault;
  chain.compiled_count = compiled_count;
}

}  // namespace tenon::cuda
