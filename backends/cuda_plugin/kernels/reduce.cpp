#include "backends/cuda_plugin/kernels/reduce.hpp"

#include <bit>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

constexpr int kBlocksPerMultiprocessor = 8;
constexpr int kCoalescedLanes = 8;
constexpr int kLeastStepsPerLane = 4;
constexpr int kLeastStepsPerLaneOfPart = 16;
constexpr int kMostStepsPerLane = 4096;  // Bounds the rounding error of a running sum.

bool finds_positions(tenon_combiner combiner) {
  return combiner == TENON_COMBINE_ARGMAX || combiner == TENON_COMBINE_ARGMIN;
}

tenon_dtype total_type(tenon_dtype dtype) {
  return dtype == TENON_BOOL ? TENON_INT64 : backend::widened(dtype);
}

// One pass over x, for which y has the strides kept[1].
struct Pass {
  Pass(const Card& card, const Dimensions<2>& kept_dimensions,
       const Dimensions<1>& reduced_dimensions)
      : kept(in_memory_order(kept_dimensions, 0)), reduced(in_memory_order(reduced_dimensions, 0)) {
    const std::int64_t kept_step = kept.strides[0][kept.rank - 1];
    params.is_across = kept_step == 1 && reduced.strides[0][reduced.rank - 1] != 1;
    params.kept = QuadIndexer(kept, params.is_across ? kQuad : 1);
    params.reduced = QuadIndexer(reduced, params.is_across ? 1 : kQuad);

    const std::int64_t items = params.kept.count;
    const std::int64_t steps = params.reduced.count;
    const std::int64_t wanted_blocks = card.multiprocessors * kBlocksPerMultiprocessor;
    params.lanes = choose_lanes(items, steps, wanted_blocks * kBlockSize);
    blocks = divide_up(items, kBlockSize / params.lanes);
    // Across, each block leaves many totals for the second pass.
    const std::int64_t most_parts = wanted_blocks / blocks / (params.is_across ? 2 : 1);
    const std::int64_t parts =
        std::max(std::min(most_parts, steps / params.lanes / kLeastStepsPerLaneOfPart),
                 divide_up(steps, params.lanes * kMostStepsPerLane));
    params.part_size = divide_up(steps, parts);
    params.parts = Divisor<std::int64_t>(divide_up(steps, params.part_size));
  }

  int choose_lanes(std::int64_t items, std::int64_t steps, std::int64_t wanted_threads) const {
    const auto power_of_two = [](std::int64_t least, std::int64_t most) {
      return static_cast<int>(std::bit_ceil<std::uint64_t>(std::min(least, most)));
    };
    const int useful = power_of_two(
        std::min(divide_up(wanted_threads, items), divide_up(steps, kLeastStepsPerLane)),
        kBlockSize);
    // Neighbouring threads must read neighbouring quads, whichever way those run.
    if (params.is_across) {
      // Memory reaches its full speed only in long runs.
      const bool is_large = items * steps > wanted_threads * kLeastStepsPerLaneOfPart;
      const int side_by_side = power_of_two(items, is_large ? kBlockSize : kCoalescedLanes);
      return std::min(useful, kBlockSize / side_by_side);
    }
    return std::max(useful, power_of_two(steps, kCoalescedLanes));
  }

  void add(const Elements& x, const Elements& y, Plan& plan) {
    params.x = params.is_across ? quads_of(x, kept, 0) : quads_of(x, reduced, 0);
    const std::span others = params.is_across ? std::span(reduced.strides[0], reduced.rank)
                                              : std::span(kept.strides[0], kept.rank);
    for (const std::int64_t stride : others) {
      if (stride % kQuad != 0) params.x.is_vector = false;
    }
    params.y = {y, false, kept.strides[1][kept.rank - 1]};
    plan.add({reduce_kernel(total_type(x.dtype), finds_positions(params.combiner)),
              blocks * params.parts.value, kBlockSize},
             params);
  }

  Dimensions<2> kept;
  Dimensions<1> reduced;
  ReduceParams params{};
  std::int64_t blocks;
};

Pass first_pass(const Card& card, const tenon_node& node) {
  const tenon_operand& x = node.inputs[0];
  const tenon_operand& y = node.outputs[0];
  Pass pass(card, merge_dimensions({&x, &y}, 0, y.rank), merge_dimensions({&x}, y.rank, x.rank));
  pass.params.combiner = node.params.reduce->combiner;
  return pass;
}

// The workspace holds the parts' totals and then their positions, each in this many bytes.
std::int64_t partial_bytes(const Pass& pass) {
  if (pass.params.parts.value == 1) return 0;
  return pass.params.parts.value * pass.kept.count * sizeof(std::int64_t);
}

// Sends the first pass's results to the workspace, and returns the pass that combines them.
Pass split(const Card& card, Pass& first, const tenon_node& node) {
  Dimensions<2> kept = first.kept;
  std::int64_t stride = 1;
  for (int d = kept.rank - 1; d >= 0; --d) {
    kept.strides[0][d] = first.kept.strides[1][d] = stride;
    stride *= kept.shape[d];
  }
  first.params.kept = QuadIndexer(first.kept, first.params.kept.width);
  first.params.part_stride = kept.count;
  first.params.positions =
      reinterpret_cast<std::int64_t*>(static_cast<char*>(node.workspace) + partial_bytes(first));

  const std::int64_t parts = first.params.parts.value;
  Pass second(card, kept, {1, parts, {parts}, {{kept.count}}});
  second.params.combiner = first.params.combiner;
  second.params.earlier_positions = first.params.positions;
  second.params.part_stride = kept.count;
  second.params.parts = Divisor<std::int64_t>(1);
  second.params.part_size = second.params.reduced.count;
  return second;
}

void add_last_pass(Pass& pass, const Elements& x, std::int64_t count, const tenon_node& node,
                   Plan& plan) {
  const tenon_operand& y = node.outputs[0];
  pass.params.divisor = pass.params.combiner == TENON_COMBINE_MEAN ? count : 0;
  pass.params.positions = static_cast<std::int64_t*>(y.data);
  pass.add(x, finds_positions(pass.params.combiner) ? Elements{} : elements_of(y), plan);
}

bool has_many_short_rows(const Card& card, const Pass& pass, tenon_dtype dtype) {
  const tenon_combiner combiner = pass.params.combiner;
  return total_type(dtype) == TENON_FLOAT32 && !finds_positions(combiner) &&
         combiner != TENON_COMBINE_PRODUCT && pass.kept.rank == 1 && pass.reduced.rank == 1 &&
         pass.reduced.strides[0][0] == 1 && pass.reduced.count >= 2 * kQuad &&
         pass.reduced.count <= kLongestShortReduce &&
         pass.blocks >= card.multiprocessors * kBlocksPerMultiprocessor;
}

void add_short_rows(const Pass& pass, const tenon_node& node, Plan& plan) {
  const ShortReduceParams params{.x = elements_of(node.inputs[0]),
                                 .y = elements_of(node.outputs[0]),
                                 .x_pitch = pass.kept.strides[0][0],
                                 .y_pitch = pass.kept.strides[1][0],
                                 .rows = pass.kept.count,
                                 .length = static_cast<int>(pass.reduced.count),
                                 .combiner = pass.params.combiner};
  const auto [kernel, rows_per_block] = short_reducer(params.length);
  plan.add({kernel, divide_up(params.rows, rows_per_block), kShortReduceThreads}, params);
}

}  // namespace

bool query_reduce(const Card& card, const tenon_node& node, tenon_needs& needs) {
  const tenon_combiner combiner = node.params.reduce->combiner;
  needs.workspace_bytes = 2 * partial_bytes(first_pass(card, node));
  return combiner >= TENON_COMBINE_SUM && combiner <= TENON_COMBINE_MEAN;
}

void plan_reduce(const Card& card, const tenon_node& node, Plan& plan) {
  const Elements x = elements_of(node.inputs[0]);
  Pass first = first_pass(card, node);
  if (has_many_short_rows(card, first, x.dtype)) return add_short_rows(first, node, plan);
  if (first.params.parts.value == 1) {
    return add_last_pass(first, x, first.reduced.count, node, plan);
  }

  Pass second = split(card, first, node);
  const Elements partials{node.workspace, total_type(x.dtype)};
  first.add(x, partials, plan);
  add_last_pass(second, partials, first.reduced.count, node, plan);
}

}  // namespace tenon::cuda
