// Splits the reduction of an elementwise program among threads and blocks. The split follows from
// the shapes, strides and types, and never from the addresses.
#include "backends/cuda_plugin/kernels/reduce/map_reduce.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "backends/common/node_dimensions.hpp"
#include "backends/common/scalar_ops.hpp"
#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/generated/launch.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr int kMostSharedBytesPerThread = (48 << 10) / kReductionThreads;
constexpr int kScalarSlotBytes = sizeof(std::uint64_t);
constexpr int kThreadsPerMultiprocessor = 1024;
constexpr int kStepsInFlight = 4;
// With fewer steps than this for each lane, parts would save less than the second launch costs.
constexpr int kLeastStepsToSplit = 17;
constexpr int kLeastStepsInPart = 4;
constexpr int kMostRunningTerms = 4096;  // Bounds the rounding error of a lane's sum.

int power_of_two_above(std::int64_t least) {
  return static_cast<int>(std::bit_ceil<std::uint64_t>(least));
}

int power_of_two_below(std::int64_t most) {
  return static_cast<int>(std::bit_floor<std::uint64_t>(std::max<std::int64_t>(most, 1)));
}

// The dimensions in the order in which operand `lead` lies in memory, merged anew.
ProgramLayout merged_in_order_of(const ProgramLayout& layout, int lead) {
  const ProgramLayout sorted = in_memory_order(layout, lead);
  tenon_operand views[TENON_MAX_OPERANDS];
  const tenon_operand* all[TENON_MAX_OPERANDS];
  for (int i = 0; i < TENON_MAX_OPERANDS; ++i) {
    views[i] = {nullptr, sorted.shape, sorted.strides[i], sorted.rank, TENON_UINT8};
    all[i] = &views[i];
  }
  return merge_dimensions(all, 0, sorted.rank);
}

std::int64_t distinct_elements(const ProgramLayout& layout, int i) {
  std::int64_t count = 1;
  for (int d = 0; d < layout.rank; ++d) {
    if (layout.strides[i][d] != 0) count *= layout.shape[d];
  }
  return count;
}

void make_row_major(ProgramLayout& layout, int i) {
  std::int64_t stride = 1;
  for (int d = layout.rank - 1; d >= 0; --d) {
    layout.strides[i][d] = stride;
    stride *= layout.shape[d];
  }
}

class MapReducePass {
 public:
  enum class Parts { kAsNeeded, kOne };

  MapReducePass(const GpuInfo& gpu, const BoundProgram& program, tenon_combiner combiner,
                const ProgramLayout& kept, const ProgramLayout& reduced, Parts parts)
      : gpu_(gpu), program_(program), combiner_(combiner) {
    const auto bytes_of = [&](int i) {
      return distinct_elements(kept, i) * distinct_elements(reduced, i) *
             size_of(program.operands[i].dtype);
    };
    for (int i = 1; i < program.input_count; ++i) {
      if (bytes_of(i) > bytes_of(lead_)) lead_ = i;
    }
    kept_ = merged_in_order_of(kept, lead_);
    reduced_ = merged_in_order_of(reduced, lead_);
    choose_vector();
    choose_lanes(bytes_of(lead_));
    set_parts(parts == Parts::kOne ? 1 : wanted_parts());
  }

  std::int64_t workspace_elements() const { return parts() == 1 ? 0 : parts() * kept_.count; }
  tenon_dtype total_type() const { return program_.instructions.back().type; }

  // Appends the one or two launches that write the results.
  void add_all(void* workspace, CommandList& commands) const {
    const int divisor = combiner_ == TENON_COMBINE_MEAN ? static_cast<int>(reduced_.count) : 0;
    if (parts() == 1) return add(divisor, commands);

    const int output = program_.input_count;
    const Elements totals{workspace, total_type()};
    MapReducePass first = *this;
    first.program_.operands[output] = totals;
    make_row_major(first.kept_, output);
    first.add(0, commands);

    ProgramLayout outputs{kept_.rank, kept_.count};
    std::ranges::copy(kept_.shape, outputs.shape);
    make_row_major(outputs, 0);
    std::ranges::copy(kept_.strides[output], outputs.strides[1]);
    const ProgramLayout terms{1, parts(), {parts()}, {{kept_.count}}};
    const BoundProgram loads = bind_conversion(totals, program_.operands[output]);
    MapReducePass(gpu_, loads, combiner_, outputs, terms, Parts::kOne).add(divisor, commands);
  }

 private:
  std::int64_t parts() const { return split_.parts.value; }
  int lanes() const { return 1 << split_.lane_bits; }
  std::int64_t blocks_per_part() const {
    return divide_up(split_.items, kReductionThreads / lanes());
  }
  int vector_bytes() const { return vector_ * size_of(program_.operands[lead_].dtype); }

  // Vectors run the way in which the largest input lies in memory.
  void choose_vector() {
    const std::int64_t kept_step = kept_.strides[lead_][kept_.rank - 1];
    const std::int64_t reduced_step = reduced_.strides[lead_][reduced_.rank - 1];
    is_across_ =
        kept_.count > 1 && kept_step != 0 && (reduced_step == 0 || kept_step < reduced_step);
    const ProgramLayout& along = is_across_ ? kept_ : reduced_;
    vector_ = common_alignment(along.shape[along.rank - 1], kMostReductionVector,
                               kChunkBytes / size_of(program_.operands[lead_].dtype));
    if ((is_across_ ? kept_step : reduced_step) != 1) vector_ = 1;
    split_.items = static_cast<int>(kept_.count / (is_across_ ? vector_ : 1));
    split_.steps = static_cast<int>(reduced_.count / (is_across_ ? 1 : vector_));
  }

  void choose_lanes(std::int64_t input_bytes) {
    const int wanted_threads = gpu_.multiprocessors * kThreadsPerMultiprocessor;
    const int useful = std::min({divide_up(wanted_threads, split_.items),
                                 divide_up(split_.steps, kStepsInFlight), kReductionThreads});
    int lanes = power_of_two_above(useful);
    // Neighbouring threads must read neighbouring vectors. A sector at a time will do for an input
    // so small that latency matters more.
    if (is_across_) {
      constexpr int kSectorBytes = 32;
      constexpr int kLongRunBytes = 256;
      constexpr int kSmallBytes = 1 << 20;
      const int run_bytes = input_bytes <= kSmallBytes ? kSectorBytes : kLongRunBytes;
      const int side_by_side = std::min({run_bytes / vector_bytes(), kWarpSize, split_.items});
      lanes = std::min(lanes, kReductionThreads / power_of_two_above(side_by_side));
    } else {
      constexpr int kLeastLanes = 4;
      const int busy = std::min(split_.steps / kStepsInFlight, kWarpSize);
      lanes =
          std::max(lanes, power_of_two_below(std::max(busy, std::min(split_.steps, kLeastLanes))));
    }
    split_.lane_bits = std::countr_zero<unsigned>(lanes);
    split_.lane_mask = (lanes - 1) << (is_across_ ? kReductionThreadBits - split_.lane_bits : 0);
  }

  std::int64_t wanted_parts() const {
    const std::int64_t steps_per_lane = divide_up(split_.steps, lanes());
    if (steps_per_lane < kLeastStepsToSplit) return 1;
    const int wanted_blocks = gpu_.multiprocessors * kThreadsPerMultiprocessor / kReductionThreads;
    return std::max(std::min(wanted_blocks / blocks_per_part(), steps_per_lane / kLeastStepsInPart),
                    divide_up(steps_per_lane, kMostRunningTerms));
  }

  void set_parts(std::int64_t count) {
    split_.part_size =
        static_cast<int>(round_up(divide_up<std::int64_t>(split_.steps, count), lanes()));
    split_.parts = FastDivmod<int>(divide_up<std::int64_t>(split_.steps, split_.part_size));
    split_.part_stride = static_cast<int>(kept_.count);
  }

  // The most elements of a vector that one access of operand i can move.
  int width_of(int i) const {
    const ProgramLayout& along = is_across_ ? kept_ : reduced_;
    const int axis = along.rank - 1;
    if (along.strides[i][axis] != 1) return 1;
    const int width = aligned_width(along, i, axis, aligned_width(program_.operands[i], vector_));
    return aligned_width(is_across_ ? reduced_ : kept_, i, -1, width);
  }

  GeneratedLaunch plan_generated(const ReductionSplit& split) const {
    GeneratedLaunch launch(is_across_ ? KernelForm::kReduceAcross : KernelForm::kReduceAlong,
                           program_);
    launch.add_axes(kept_);
    launch.add_axes(reduced_);
    launch.set_head(split);
    launch.set_blocks(blocks_per_part() * parts());
    KernelSpec& spec = launch.spec();
    spec.warps = kReductionThreads / kWarpSize;
    spec.vector = vector_;
    spec.kept_rank = kept_.rank;
    spec.combiner = combiner_;
    spec.divides = split.divisor != 0;
    const int in_flight = vector_bytes() < kChunkBytes / 2 ? 2 * kStepsInFlight : kStepsInFlight;
    const int steps_per_lane = power_of_two_above(split.part_size / lanes());
    spec.unroll = limit_unroll(spec, std::min(in_flight, steps_per_lane));
    for (int i = 0; i < program_.operand_count; ++i) {
      spec.operands[i].width = width_of(i);
    }
    return launch;
  }

  void add_precompiled(const ReductionSplit& split, CommandList& commands) const {
    MapReduceParams params{split,
                           combiner_,
                           total_type(),
                           is_across_,
                           vector_,
                           program_.input_count,
                           static_cast<int>(program_.instructions.size()),
                           Indexer(kept_),
                           Indexer(reduced_)};
    std::ranges::copy(program_.operands, params.operands);
    const auto add_launch = [&](Kernel kernel, int slot_bytes) {
      const int bytes = std::max(slot_bytes, vector_ * size_of(total_type())) * kReductionThreads;
      commands.add({kernel, blocks_per_part() * parts(), kReductionThreads, bytes}, params);
    };
    if (has_only_bools_and(TENON_FLOAT32, program_)) {
      params.quad_bytecode = translate_for_quads(program_, TENON_FLOAT32);
      const int bytes = params.quad_bytecode.slot_count * kMostReductionVector * sizeof(float);
      if (bytes <= kMostSharedBytesPerThread) return add_launch(map_reduce_floats_kernel(), bytes);
    }
    add_launch(map_reduce_scalars_kernel(),
               translate_terms(program_, params.scalar_bytecode) * kScalarSlotBytes);
  }

  void add(int divisor, CommandList& commands) const {
    ReductionSplit split = split_;
    split.divisor = divisor;
    plan_generated(split).add_to(commands, [&] { add_precompiled(split, commands); });
  }

  const GpuInfo& gpu_;
  BoundProgram program_;
  tenon_combiner combiner_;
  int lead_ = 0;  // The input with the most bytes.
  ProgramLayout kept_, reduced_;
  bool is_across_;
  int vector_;
  ReductionSplit split_{};
};

// A plain reduction counts as one whose program only loads.
struct MapReduceNode {
  static bool is_plain(const tenon_node& node) { return node.kind == TENON_NODE_REDUCE; }

  explicit MapReduceNode(const tenon_node& node)
      : program(is_plain(node)
                    ? bind_conversion(elements_of(node.inputs[0]), elements_of(node.outputs[0]))
                    : bind_program(node.params.map_reduce->program, node)),
        combiner(is_plain(node) ? node.params.reduce->combiner : node.params.map_reduce->combiner),
        kept(backend::node_dimensions(node, 0, node.outputs[0].rank)),
        reduced(backend::node_dimensions(node, node.outputs[0].rank, node.inputs[0].rank)) {}

  bool is_supported() const {
    const auto is_known = [](const tenon_instruction& instruction) {
      return backend::is_known_opcode(instruction.opcode);
    };
    const bool combines_values = combiner <= TENON_COMBINE_MIN || combiner == TENON_COMBINE_MEAN;
    const bool fits_ints =
        std::max({kept.count, reduced.count, reach_of(kept) + reach_of(reduced)}) <= kLongestReach;
    ScalarInstruction bytecode[TENON_MAX_INSTRUCTIONS];
    return combines_values && fits_ints && std::ranges::all_of(program.instructions, is_known) &&
           translate_terms(program, bytecode) * kScalarSlotBytes <= kMostSharedBytesPerThread;
  }

  MapReducePass first_pass(const GpuInfo& gpu) const {
    return {gpu, program, combiner, kept, reduced, MapReducePass::Parts::kAsNeeded};
  }

  BoundProgram program;
  tenon_combiner combiner;
  ProgramLayout kept, reduced;
};

}  // namespace

bool query_map_reduce(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  const MapReduceNode reduction(node);
  if (!reduction.is_supported()) return false;
  const MapReducePass pass = reduction.first_pass(gpu);
  needs.workspace_bytes = pass.workspace_elements() * size_of(pass.total_type());
  return pass.workspace_elements() <= kLongestReach;
}

void emit_map_reduce(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  MapReduceNode(node).first_pass(gpu).add_all(node.workspace, commands);
}

}  // namespace tenon::cuda
