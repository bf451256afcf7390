// Chooses between the persistent recurrent kernel and a launch for each step, and divides the work.
#include "backends/cuda_plugin/kernels/recurrent/recurrent.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "backends/cuda_plugin/kernels/families.hpp"
#include "backends/cuda_plugin/kernels/gemm/operands.hpp"
#include "backends/cuda_plugin/kernels/layout.hpp"

namespace tenon::cuda {
namespace {

using backend::RecurrentShape;

// Sizes up to these leave room for the kernels' 32-bit arithmetic.
constexpr std::int64_t kMostStepsOrSequences = 1 << 29;
constexpr std::int64_t kMostUnits = 1 << 20;

constexpr int kSchedulers = 4;  // Of a multiprocessor. More warps than these take turns.

// Turing has no tensor cores for bfloat16.
tenon_dtype computed_type(const GpuInfo& gpu, tenon_dtype weights) {
  return weights == TENON_BFLOAT16 && gpu.architecture < kAmpere ? TENON_FLOAT32 : weights;
}

// How many clusters run at once. A cluster lies within one group of multiprocessors, of which some
// are left over.
int resident_clusters(const GpuInfo& gpu, int blocks) {
  if (blocks > kMostClusterBlocks) return gpu.wide_clusters;
  return blocks == 1 ? gpu.multiprocessors : std::max(gpu.multiprocessors * 7 / 8 / blocks, 1);
}

std::int64_t cluster_count(const RecurrentShape& shape, const PersistentRecurrence& split) {
  return shape.directions * divide_up(shape.batch, split.rows);
}

bool is_one_wave(const GpuInfo& gpu, const RecurrentShape& shape,
                 const PersistentRecurrence& split) {
  return cluster_count(shape, split) <= resident_clusters(gpu, split.blocks);
}

std::optional<PersistentRecurrence> fit_clusters(const GpuInfo& gpu, const RecurrentShape& shape,
                                                 int element_bytes, int most_blocks) {
  const int slices = divide_up(shape.units, kSliceDepth);
  const int all_warps = divide_up(shape.units * element_bytes, kChunkBytes);
  PersistentRecurrence split{};
  split.register_slices =
      std::min<int>(std::bit_ceil<unsigned>(slices), most_register_slices(element_bytes));
  split.shared_slices = std::max(slices - split.register_slices, 0);
  // An exchange within a cluster costs about as much as two warps taking turns.
  const bool is_small = all_warps <= 2 * kSchedulers;
  split.blocks = is_small ? 1 : std::min(divide_up(all_warps, kSchedulers), most_blocks);
  split.lanes_per_row = std::bit_ceil<unsigned>(split.blocks);
  split.warps = divide_up(all_warps, split.blocks);
  if (split.warps > most_recurrent_warps(split.register_slices)) return std::nullopt;

  const int depth = (split.register_slices + split.shared_slices) * kSliceDepth;
  const int width = std::max(depth * element_bytes, split.blocks * split.warps * kChunkBytes);
  split.pitch = round_up(width, 2 * kChunkBytes) + kChunkBytes;  // Against bank conflicts.
  const std::int64_t clusters =
      std::max<std::int64_t>(resident_clusters(gpu, split.blocks) / shape.directions, 1);
  split.rows = std::min<std::int64_t>(divide_up(shape.batch, clusters), kSequenceOctet);
  if (split.shared_bytes() > gpu.shared_bytes) return std::nullopt;
  return split;
}

// Wide clusters hold more weights and take a step sooner, but few of them run at once.
std::optional<PersistentRecurrence> choose_persistent(const GpuInfo& gpu,
                                                      const RecurrentShape& shape,
                                                      int element_bytes) {
  const auto portable = fit_clusters(gpu, shape, element_bytes, gpu.max_cluster_size);
  if (gpu.wide_clusters == 0) return portable;
  const auto wide = fit_clusters(gpu, shape, element_bytes, kWideClusterBlocks);
  return wide && (!portable || is_one_wave(gpu, shape, *wide)) ? wide : portable;
}

StepRecurrence choose_steps(const GpuInfo& gpu, const RecurrentShape& shape, int element_bytes) {
  const int octets = divide_up(shape.batch, kSequenceOctet);
  StepRecurrence split{};
  split.parts = std::min<int>(divide_up(shape.units, kStepSlices * kSliceDepth), kStepWarps);
  split.teams = std::min(kStepWarps / split.parts, octets);
  const int most_octets = element_bytes == 2 ? 4 : 2;  // Two blocks then fit a multiprocessor.
  split.octets = std::min({divide_up(octets, split.teams), split.parts, most_octets});
  while (split.parts * split.teams * split.warp_bytes(element_bytes) > gpu.shared_bytes) {
    --split.octets;
  }
  return split;
}

// The elements of each array in the step kernel's workspace.
std::int64_t step_state_count(const RecurrentShape& shape) {
  return shape.directions * shape.batch * round_up(shape.units, kSliceDepth);
}

// The operand's last three dimensions, of which a bias lacks the first.
UnitRows unit_rows_of(const tenon_operand& operand) {
  if (!is_present(operand)) return {};
  return {elements_of(operand), operand.rank > 2 ? stride_of(operand, -3) : 0,
          stride_of(operand, -2)};
}

RecurrentOperands recurrent_operands_of(const tenon_node& node) {
  const RecurrentShape shape(node);
  const View weights = unpacked(node.inputs[backend::kRecurrentWeights]);
  const tenon_operand& projected = node.inputs[backend::kProjected];
  const tenon_operand& lengths = node.inputs[backend::kSequenceLengths];
  const tenon_operand& all_hidden = node.outputs[backend::kAllHidden];
  return {.shape = shape,
          .weights = weights.data,
          .weight_pitch = stride_of(weights, 1),
          .has_constant_weights = backend::is_constant(weights),
          .projected = {elements_of(projected), stride_of(projected, 1), shape.column(1, 0)},
          .all_hidden = unit_rows_of(all_hidden),
          .projected_time_stride = stride_of(projected, 0),
          .all_hidden_time_stride = stride_of(all_hidden, 0),
          .candidate_bias = unit_rows_of(node.inputs[backend::kCandidateBias]),
          .first_hidden = unit_rows_of(node.inputs[backend::kFirstHidden]),
          .first_memory = unit_rows_of(node.inputs[backend::kFirstMemory]),
          .last_hidden = unit_rows_of(node.outputs[backend::kLastHidden]),
          .last_memory = shape.cell == TENON_CELL_LSTM
                             ? unit_rows_of(node.outputs[backend::kLastMemory])
                             : UnitRows{},
          .lengths = static_cast<const std::int32_t*>(elements_of(lengths).data),
          .length_stride = stride_of(lengths, 0)};
}

void add_persistent(const GpuInfo& gpu, const RecurrentOperands& operands,
                    const PersistentRecurrence& split, CommandList& commands) {
  const RecurrentShape& shape = operands.shape;
  Launch launch{persistent_recurrence_kernel(operands.projected.dtype, split.register_slices),
                cluster_count(shape, split) * split.blocks, split.warps * kWarpSize,
                split.shared_bytes(), split.blocks};
  if (is_one_wave(gpu, shape, split)) limit_to_one_block_per_sm(gpu, launch);
  commands.add(launch, PersistentRecurrenceParams{operands, split});
}

void add_steps(const GpuInfo& gpu, const RecurrentOperands& operands, void* workspace,
               CommandList& commands) {
  const RecurrentShape& shape = operands.shape;
  const int element_bytes = size_of(operands.projected.dtype);
  const StepRecurrence split = choose_steps(gpu, shape, element_bytes);
  const int padded_units = round_up(shape.units, kSliceDepth);
  const int warps = split.parts * split.teams;
  const Launch launch{step_recurrence_kernel(operands.projected.dtype),
                      shape.directions * divide_up(shape.batch, split.rows()) *
                          (padded_units * element_bytes / kChunkBytes),
                      warps * kWarpSize, warps * split.warp_bytes(element_bytes)};
  const auto array = [&](int number) {
    return static_cast<char*>(workspace) + number * step_state_count(shape) * element_bytes;
  };
  for (int turn = -1; turn < shape.steps * shape.phases(); ++turn) {
    commands.add(launch, StepRecurrenceParams{operands, split, turn, padded_units, array(turn & 1),
                                              array((turn + 1) & 1), array(2)});
  }
}

}  // namespace

bool query_recurrent(const GpuInfo& gpu, const tenon_node& node, tenon_needs& needs) {
  const RecurrentShape shape(node);
  const tenon_operand& weights = node.inputs[backend::kRecurrentWeights];
  if (weights.dtype == TENON_FLOAT64 || !backend::is_known_cell(shape.cell) ||
      std::max(shape.steps, shape.batch) > kMostStepsOrSequences || shape.units > kMostUnits) {
    return false;
  }
  const tenon_dtype dtype = computed_type(gpu, weights.dtype);
  needs.inputs[backend::kRecurrentWeights].dtype = dtype;
  want_packed(weights, needs.inputs[backend::kRecurrentWeights], kPackedColumns);
  needs.inputs[backend::kProjected].dtype = dtype;
  needs.outputs[backend::kAllHidden].dtype = dtype;
  for (const int i : {backend::kProjected, backend::kCandidateBias, backend::kFirstHidden,
                      backend::kFirstMemory}) {
    backend::want_unit_inner_stride(node.inputs[i], needs.inputs[i]);
  }
  for (int i = 0; i < node.output_count; ++i) {
    backend::want_unit_inner_stride(node.outputs[i], needs.outputs[i]);
  }
  if (!choose_persistent(gpu, shape, size_of(dtype))) {
    needs.workspace_bytes = step_state_count(shape) * 2 * (size_of(dtype) + sizeof(float));
  }
  return true;
}

void emit_recurrent(const GpuInfo& gpu, const tenon_node& node, CommandList& commands) {
  const RecurrentOperands operands = recurrent_operands_of(node);
  const auto split = choose_persistent(gpu, operands.shape, size_of(operands.projected.dtype));
  if (split) return add_persistent(gpu, operands, *split, commands);
  add_steps(gpu, operands, node.workspace, commands);
}

}  // namespace tenon::cuda
