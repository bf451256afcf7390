// Finds the longest chain of phases that a graph's nodes begin with, and sets up its launch.
#include <algorithm>
#include <memory>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/megakernel/ledger.hpp"

namespace tenon::cuda {
namespace mega {
namespace {

// Fewer do not make up for the kernel's start, which overlaps no other kernel.
constexpr std::size_t kLeastPhases = 8;

// Whether the phase's inputs are the whole of a mailbox. Then all blocks have finished the phase
// before, which is the only order that there is among them.
bool reads_all_of(const Phase& phase, const Vector& mailbox, int length) {
  if (!phase.is_attention) return phase.product.x == mailbox && phase.product.k == length;
  const Attention& attention = phase.attention;
  const int query_length = attention.head_count * attention.head_dim;
  Vector next = mailbox;
  for (int part = 0; part < (attention.heads[kKeys].exists() ? kHeadKinds : 1); ++part) {
    const Vector* const found = std::ranges::find(attention.heads, next);
    if (found == std::end(attention.heads)) return false;
    const bool is_queries = found == &attention.heads[kQueries];
    const int count = is_queries ? query_length : query_length / attention.heads_per_group;
    next = next.advanced(std::int64_t{count} * next.element_bytes());
    length -= count;
  }
  return length == 0;
}

bool continues(const Phase& phase, const Phase& previous) {
  if (!previous.is_attention) return reads_all_of(phase, previous.mailbox, previous.product.n);
  const int length = previous.attention.head_count * previous.attention.head_dim;
  return !phase.is_attention && reads_all_of(phase, previous.mailbox, length);
}

std::vector<Phase> match_phases(Ledger& ledger, const GpuInfo& gpu) {
  std::vector<Phase> phases;
  for (std::size_t first = 0; first < ledger.nodes().size() && phases.size() < kMostPhases;) {
    Match match = type_of_first_product(ledger.nodes().subspan(first))
                      ? match_product(ledger, first)
                      : match_attention(ledger, first, gpu);
    if (!ledger.has_match() || (!phases.empty() && !continues(match.phase, phases.back()))) break;
    match.phase.mailbox = ledger.close_phase(match.end);
    if (!ledger.has_match()) break;
    phases.push_back(match.phase);
    first = match.end;
  }
  return phases;
}

// Each phase starts at the block after the last that the one before has used. So all blocks load
// about as much, and one with nothing to do in a phase is already waiting for the next.
void deal_tasks(const GpuInfo& gpu, std::span<Phase> phases) {
  int block = 0;
  for (Phase& phase : phases) {
    phase.first_block = static_cast<std::int16_t>(block);
    block = (block + phase.tasks) % gpu.multiprocessors;
  }
}

void add_launch(const GpuInfo& gpu, std::span<Phase> phases, tenon_dtype dtype,
                CommandList& commands) {
  const auto params = std::make_unique<Params>();
  // No phase reads the last result, and all other mailboxes lie before its own.
  params->mailbox_bytes = static_cast<int>(phases.back().mailbox.address());
  phases.back().mailbox = {};
  deal_tasks(gpu, phases);
  std::ranges::copy(phases, params->phases);
  params->phase_count = static_cast<int>(phases.size());

  int longest_k = 0;
  for (const Phase& phase : phases) {
    if (!phase.is_attention) longest_k = std::max(longest_k, phase.product.k);
  }
  constexpr int kAlignment = alignof(Scratch);
  params->x_offset = round_up(static_cast<int>(sizeof(Scratch) + phases.size_bytes()), kAlignment);
  params->stages_offset = params->x_offset + round_up(longest_k, kSlabDepth) * size_of(dtype);
  params->stages = std::min((gpu.shared_bytes - params->stages_offset) / kStageBytes, kMostStages);
  commands.allow_faults();
  commands.add({.kernel = megakernel(dtype),
                .blocks = gpu.multiprocessors,
                .threads = kThreads,
                .shared_bytes = gpu.shared_bytes,
                .is_cooperative = true},
               *params);
}

}  // namespace
}  // namespace mega

std::size_t emit_megakernel(const GpuInfo& gpu, Nodes nodes, CommandList& commands) {
  if (!gpu.has_wgmma || !gpu.can_run_megakernel) return 0;
  const std::optional<tenon_dtype> dtype = mega::type_of_first_product(nodes);
  if (!dtype || nodes.size() < mega::kLeastPhases) return 0;

  mega::Ledger ledger(nodes, *dtype);
  std::vector<mega::Phase> phases = mega::match_phases(ledger, gpu);
  for (; phases.size() >= mega::kLeastPhases; phases.pop_back()) {
    const auto outputs = ledger.outputs_of(phases.size());
    if (!outputs) continue;
    for (std::size_t i = 0; i < phases.size(); ++i) {
      phases[i].output = (*outputs)[i];
    }
    mega::add_launch(gpu, phases, *dtype, commands);
    return ledger.end_of(phases.size() - 1);
  }
  return 0;
}

}  // namespace tenon::cuda
