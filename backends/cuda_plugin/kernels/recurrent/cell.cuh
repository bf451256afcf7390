// One hidden unit of one sequence, as a thread of a recurrent kernel takes it through the steps.
#pragma once

#include <climits>

#include "backends/cuda_plugin/kernels/elements.cuh"
#include "backends/cuda_plugin/kernels/recurrent/recurrent.hpp"

namespace tenon::cuda {

using GateSums = float[backend::kMostGates];

// An element of an optional operand, or 0.
__device__ inline float load_unit(const UnitRows& from, int row, int direction, int unit) {
  return from.data == nullptr ? 0 : load<float>(from, from.offset(row, direction, unit));
}

// A cell outside the layer touches no memory, and stays zero.
template <class Element>
class RecurrentCell {
 public:
  struct Place {
    int direction, row, unit;
    bool is_inside;
  };

  // The state is float32, whatever the type of the weights.
  struct alignas(2 * sizeof(float)) State {
    float hidden, memory;
  };

  __device__ static State first_state(const RecurrentOperands& p, const Place& at) {
    if (!at.is_inside) return {};
    return {load_unit(p.first_hidden, at.row, at.direction, at.unit),
            load_unit(p.first_memory, at.row, at.direction, at.unit)};
  }

  // Starts at `step`, whose projected inputs it begins to load.
  __device__ void start(const RecurrentOperands& p, const Place& at, int step, State given) {
    state = given;
    time_ = p.shape.time(at.direction, step);
    projected_ =
        &element<Element>(p.projected, time_ * p.projected_time_stride +
                                           p.projected.offset(at.row, at.direction, at.unit));
    output_ =
        &element<Element>(p.all_hidden, time_ * p.all_hidden_time_stride +
                                            p.all_hidden.offset(at.row, at.direction, at.unit));
    if (!at.is_inside) return;
    length_ = p.lengths == nullptr ? INT_MAX : max(p.lengths[at.row * p.length_stride], 0);
    bias_ = load_unit(p.candidate_bias, 0, at.direction, at.unit);
    load_inputs(p);
  }

  // Takes the recurrent sums of a phase, and gives the unit's factor in the next product.
  __device__ float advance(tenon_cell cell, int phase, const GateSums& sums) {
    const auto total = [&](int gate) { return static_cast<float>(inputs_[gate]) + sums[gate]; };
    State next = state;
    if (cell == TENON_CELL_LSTM) {
      const float admitted =
          fast_sigmoid(total(backend::kInputGate)) * tanhf(total(backend::kLstmCandidate));
      next.memory = fmaf(fast_sigmoid(total(backend::kForgetGate)), state.memory, admitted);
      next.hidden = fast_sigmoid(total(backend::kOutputGate)) * tanhf(next.memory);
    } else if (cell == TENON_CELL_GRU) {
      const float candidate =
          fmaf(fast_sigmoid(total(backend::kResetGate)), sums[backend::kGruCandidate] + bias_,
               static_cast<float>(inputs_[backend::kGruCandidate]));
      next.hidden = blend(fast_sigmoid(total(backend::kUpdateGate)), tanhf(candidate));
    } else if (cell == TENON_CELL_GRU_RESET_FIRST && phase == 0) {
      state.memory = fast_sigmoid(total(backend::kUpdateGate));  // Kept for the second phase.
      return is_live() ? fast_sigmoid(total(backend::kResetGate)) * state.hidden : 0;
    } else if (cell == TENON_CELL_GRU_RESET_FIRST) {
      next.hidden = blend(state.memory, tanhf(total(backend::kGruCandidate)));
    } else {
      next.hidden = cell == TENON_CELL_TANH ? tanhf(total(0)) : max_nan(total(0), 0);
    }
    if (is_live()) state = next;
    return state.hidden;
  }

  // Past its own length a sequence gives zeros.
  __device__ void store_output() const {
    if (is_inside()) *output_ = is_live() ? state.hidden : 0.0F;
  }

  // Moves on to a step that exists. `sign` is -1 in a reversed direction, and otherwise 1.
  __device__ void move_on(const RecurrentOperands& p, int sign) {
    time_ += sign;
    projected_ += sign * p.projected_time_stride;
    output_ += sign * p.all_hidden_time_stride;
    if (is_inside()) load_inputs(p);
  }

  // Asks the L2 cache for the inputs of a later step that exists.
  __device__ void prefetch_inputs(const RecurrentOperands& p, int steps_on) const {
    if (!is_inside()) return;
    const Element* const later = projected_ + steps_on * p.projected_time_stride;
    for_each_gate(p, [&](int /*gate*/, int offset) { prefetch(later + offset); });
  }

  __device__ void store_last_state(const RecurrentOperands& p, const Place& at) const {
    if (!at.is_inside) return;
    store(p.last_hidden, p.last_hidden.offset(at.row, at.direction, at.unit), state.hidden);
    if (p.last_memory.data == nullptr) return;
    store(p.last_memory, p.last_memory.offset(at.row, at.direction, at.unit), state.memory);
  }

  State state{};

 private:
  __device__ bool is_inside() const { return length_ >= 0; }
  __device__ bool is_live() const { return time_ < length_; }

  __device__ float blend(float update, float candidate) const {
    return fmaf(update, state.hidden - candidate, candidate);
  }

  template <class Visit>
  __device__ static void for_each_gate(const RecurrentOperands& p, Visit visit) {
#pragma unroll
    for (int gate = 0; gate < backend::kMostGates; ++gate) {
      if (gate < static_cast<int>(p.shape.gates)) {
        visit(gate, gate * static_cast<int>(p.shape.units));
      }
    }
  }

  // The inputs keep their type until they are used, so that nothing waits for the loads.
  __device__ void load_inputs(const RecurrentOperands& p) {
    for_each_gate(p, [&](int gate, int offset) { inputs_[gate] = projected_[offset]; });
  }

  const Element* projected_;
  Element* output_;
  Element inputs_[backend::kMostGates] = {};
  float bias_ = 0;
  int time_ = 0;
  int length_ = -1;
};

}  // namespace tenon::cuda
