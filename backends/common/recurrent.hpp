// The operands and sizes of a recurrent node.
#pragma once

#include <cstdint>

#include <tenon/plugin.h>
#include <tenon/half.hpp>

namespace tenon::backend {

enum RecurrentInput {
  kRecurrentWeights,
  kProjected,
  kCandidateBias,
  kSequenceLengths,
  kFirstHidden,
  kFirstMemory
};
enum RecurrentOutput { kAllHidden, kLastHidden, kLastMemory };

// The order of each cell's gates.
enum LstmGate { kInputGate, kOutputGate, kForgetGate, kLstmCandidate };
enum GruGate { kUpdateGate, kResetGate, kGruCandidate };
inline constexpr int kMostGates = 4;

inline bool is_known_cell(tenon_cell cell) {
  return cell >= TENON_CELL_TANH && cell <= TENON_CELL_GRU_RESET_FIRST;
}

// A recurrent node without its addresses.
struct RecurrentShape {
  RecurrentShape() = default;
  explicit RecurrentShape(const tenon_node& node)
      : steps(node.outputs[kAllHidden].shape[0]),
        batch(node.outputs[kAllHidden].shape[1]),
        directions(node.outputs[kAllHidden].shape[2]),
        units(node.outputs[kAllHidden].shape[3]),
        gates(node.inputs[kRecurrentWeights].shape[1] / (directions * units)),
        cell(node.params.recurrent->cell),
        last_is_reversed(node.params.recurrent->last_is_reversed != 0) {}

  // How many products a step needs, each of which waits for all units of the one before.
  TENON_HOST_DEVICE int phases() const { return cell == TENON_CELL_GRU_RESET_FIRST ? 2 : 1; }

  TENON_HOST_DEVICE bool is_reversed(std::int64_t direction) const {
    return last_is_reversed && direction == directions - 1;
  }

  // The position in the sequence that a direction takes at a step.
  TENON_HOST_DEVICE std::int64_t time(std::int64_t direction, std::int64_t step) const {
    return is_reversed(direction) ? steps - 1 - step : step;
  }

  // A gate's first column in the weights and in the projected inputs.
  TENON_HOST_DEVICE std::int64_t column(std::int64_t direction, std::int64_t gate) const {
    return (direction * gates + gate) * units;
  }

  std::int64_t steps, batch, directions, units, gates;
  tenon_cell cell;
  bool last_is_reversed;
};

}  // namespace tenon::backend
