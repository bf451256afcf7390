// The shapes and parameters of the two recurrent kernels, which their host and device halves share.
#pragma once

#include <cstdint>

#include "backends/common/recurrent.hpp"
#include "backends/cuda_plugin/kernels/kernel.hpp"

namespace tenon::cuda {

// A warp computes every gate of one chunk of hidden units, for an octet of sequences. It holds
// their weights in slices of the depth, each of which is a chunk for each lane and gate.
inline constexpr int kSequenceOctet = 8;
inline constexpr int kSliceDepth = 32;
inline constexpr int kSliceBytes = kWarpSize * backend::kMostGates * kChunkBytes;

// An operand with dimensions [sequence, direction, unit], whose units are dense.
struct UnitRows : Elements {
  std::int64_t row_stride, direction_stride;

  TENON_HOST_DEVICE std::int64_t offset(int row, int direction, int unit) const {
    return row * row_stride + direction * direction_stride + unit;
  }
};

struct RecurrentOperands {
  backend::RecurrentShape shape;
  const void* weights;  // Each column is whole chunks, with rubbish for padding.
  std::int64_t weight_pitch;
  bool has_constant_weights;
  UnitRows projected, all_hidden;  // At time 0. They have the type of the weights.
  std::int64_t projected_time_stride, all_hidden_time_stride;
  UnitRows candidate_bias, first_hidden, first_memory, last_hidden, last_memory;
  const std::int32_t* lengths;  // Or null.
  std::int64_t length_stride;
};

// How the persistent kernel divides a layer. A cluster takes some sequences of one direction.
struct PersistentRecurrence {
  int blocks;         // In a cluster.
  int lanes_per_row;  // A power of two that is no less: the lanes that send one sequence.
  int warps;          // In a block.
  int rows;           // The sequences of a cluster: at most an octet.
  int register_slices, shared_slices;
  int pitch;  // The bytes between the hidden states of two sequences in shared memory.

  // Shared memory holds two mbarriers, each warp's outgoing chunks, the hidden states of two turns,
  // and the weights that the registers have no room for.
  TENON_HOST_DEVICE int outgoing_offset() const { return kChunkBytes; }
  TENON_HOST_DEVICE int hidden_offset() const {
    return outgoing_offset() + warps * kSequenceOctet * kChunkBytes;
  }
  TENON_HOST_DEVICE int weights_offset() const {
    return hidden_offset() + 2 * kSequenceOctet * pitch;
  }
  int shared_bytes() const { return weights_offset() + warps * shared_slices * kSliceBytes; }
};

struct PersistentRecurrenceParams {
  RecurrentOperands operands;
  PersistentRecurrence split;
};

// The most slices that a warp keeps in registers, and the most warps that then fit in a block.
TENON_HOST_DEVICE constexpr int most_register_slices(int element_bytes) {
  return element_bytes == 2 ? 12 : 11;
}
TENON_HOST_DEVICE constexpr int most_recurrent_warps(int register_slices) {
  return register_slices <= 4 ? 16 : 8;
}

// `register_slices` is 1, 2, 4, 8 or the most.
Kernel persistent_recurrence_kernel(tenon_dtype dtype, int register_slices);

inline constexpr int kStepWarps = 8;
inline constexpr int kStepSlices = 4;  // What a warp of the step kernel holds at a time.

// How the step kernel divides a layer. A block takes one chunk of units of one direction.
struct StepRecurrence {
  int parts;   // The warps of a team, which divide the depth.
  int teams;   // They divide a block's sequences.
  int octets;  // Of one team, and no more than `parts`.

  TENON_HOST_DEVICE int rows() const { return teams * octets * kSequenceOctet; }
  // Each warp stages its part of the hidden states, with rows padded against bank conflicts.
  TENON_HOST_DEVICE static constexpr int pitch(int element_bytes) {
    return kStepSlices * kSliceDepth * element_bytes + kChunkBytes;
  }
  // Its partial sums follow them.
  TENON_HOST_DEVICE int sums_offset(int element_bytes) const {
    return octets * kSequenceOctet * pitch(element_bytes);
  }
  TENON_HOST_DEVICE int warp_bytes(int element_bytes) const {
    const int cells = octets * kSequenceOctet * kChunkBytes / element_bytes;
    return sums_offset(element_bytes) + cells * backend::kMostGates * sizeof(float);
  }
};

struct StepRecurrenceParams {
  RecurrentOperands operands;
  StepRecurrence split;
  int turn;          // One phase of one step. Turn -1 only stores the initial state.
  int padded_units;  // Whole slices.
  // These are [direction, sequence, padded unit]: the factors of this turn's product and of the
  // next, in the type of the weights, and each unit's hidden state and memory in float32.
  const void* factors;
  void* next_factors;
  void* states;
};

Kernel step_recurrence_kernel(tenon_dtype dtype);

}  // namespace tenon::cuda
