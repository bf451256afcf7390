// All the steps of an LSTM, GRU or plain RNN in float32.
//
// A step is cut into tiles of some sequences by some hidden units. The GEMM micro-kernel gives a
// tile's sums for each gate from packed weights, and the gates follow while those are in the
// first-level cache. Threads take whole sequences, and never meet, if the weights fit in a thread's
// cache. Otherwise each keeps its own share of the hidden units, and they meet after every step.
#include "backends/common/recurrent.hpp"

#include <algorithm>
#include <cstdint>

#include "backends/common/operands.hpp"
#include "backends/cpu/kernels/family.hpp"
#include "backends/cpu/kernels/matrix.hpp"
#include "backends/cpu/kernels/pack.hpp"
#include "backends/cpu/kernels/panels.hpp"
#include "backends/cpu/runtime/arithmetic.hpp"
#include "backends/cpu/runtime/memory.hpp"
#include "backends/cpu/runtime/scratch.hpp"
#include "backends/cpu/runtime/thread_pool.hpp"
#include "backends/cpu/vector/routines.hpp"

namespace tenon::cpu {
namespace {

using backend::RecurrentShape;

constexpr std::int64_t kTileRows = 6 * kStripRows;
constexpr std::int64_t kLeastTileUnits = 64;
// Weights of one direction from this size on would crowd a second-level cache.
constexpr std::int64_t kCrowdingBytes = 512 << 10;
// A share of the weights that takes a thread much longer to read than to meet the others.
constexpr std::int64_t kLeastShareBytes = 192 << 10;

// An operand whose last dimension has unit stride, and that may be absent.
template <class T, int kOuterRank>
class Rows {
 public:
  explicit Rows(const tenon_operand& operand) : data_(data_of<T>(operand)) {
    if (backend::is_present(operand)) std::copy_n(operand.strides, kOuterRank, strides_);
  }

  bool is_present() const { return data_ != nullptr; }
  std::int64_t stride(int dimension) const { return strides_[dimension]; }

  template <class... Indices>
  T* at(Indices... indices) const {
    const std::int64_t* stride = strides_;
    T* row = data_;
    ((row += indices * *stride++), ...);
    return row;
  }

 private:
  T* data_;
  std::int64_t strides_[kOuterRank] = {};
};

// Vector arithmetic on dense arrays of one length.
class Arithmetic {
 public:
  void activate(tenon_opcode opcode, float* result, const float* x, std::int64_t count) const {
    const BlockFunction function = opcode == TENON_OP_SIGMOID ? sigmoid_
                                   : opcode == TENON_OP_TANH  ? tanh_
                                                              : relu_;
    function({result, x, nullptr, nullptr, count});
  }
  void add(float* sum, const float* term, std::int64_t count) const {
    add_({sum, sum, term, nullptr, count});
  }
  void subtract(float* difference, const float* term, std::int64_t count) const {
    subtract_({difference, difference, term, nullptr, count});
  }
  void multiply(float* product, const float* factor, std::int64_t count) const {
    multiply_({product, product, factor, nullptr, count});
  }

 private:
  BlockFunction sigmoid_ = routines<float>().find_operation(TENON_OP_SIGMOID);
  BlockFunction tanh_ = routines<float>().find_operation(TENON_OP_TANH);
  BlockFunction relu_ = routines<float>().find_operation(TENON_OP_RELU);
  BlockFunction add_ = routines<float>().find_operation(TENON_OP_ADD);
  BlockFunction subtract_ = routines<float>().find_operation(TENON_OP_SUB);
  BlockFunction multiply_ = routines<float>().find_operation(TENON_OP_MUL);
};

class Recurrent {
 public:
  explicit Recurrent(const tenon_node& node)
      : shape_(node),
        weights_(data_of<const float>(node.inputs[backend::kRecurrentWeights])),
        gate_size_(Panels<float>::size(shape_.units, shape_.units)),
        projected_(node.inputs[backend::kProjected]),
        bias_(node.inputs[backend::kCandidateBias]),
        lengths_(node.inputs[backend::kSequenceLengths]),
        first_hidden_(node.inputs[backend::kFirstHidden]),
        first_memory_(node.inputs[backend::kFirstMemory]),
        all_hidden_(node.outputs[backend::kAllHidden]),
        last_hidden_(node.outputs[backend::kLastHidden]),
        last_memory_(is_lstm() ? node.outputs[backend::kLastMemory] : tenon_operand{}),
        tile_units_(std::max<std::int64_t>(kLeastTileUnits, 2 * routines<float>().panel_width)),
        state_pitch_(whole_lines<float>(shape_.units)),
        scratch_((backend::kMostGates + 1) * std::min(shape_.batch, kTileRows) * tile_units_,
                 shape_.directions * shape_.batch * ceil_div(weight_bytes(), kLeastShareBytes)),
        workspace_(node.workspace) {}

  std::uint64_t workspace_bytes() const {
    return scratch_.bytes() + kStateArrays * state_size() * sizeof(float);
  }

  void run() const {
    for_each_sequence([&](std::int64_t direction, std::int64_t row) {
      start(first_hidden_, kEvenHidden, direction, row);
      start(first_memory_, kMemory, direction, row);
    });
    const std::int64_t threads = std::min(thread_count(), scratch_.lanes());
    const std::int64_t shares = std::min(threads, weight_bytes() / kLeastShareBytes);
    const bool lacks_sequences = shape_.directions * shape_.batch < threads;
    // A weight that serves a second strip of rows has time to come from the next level of cache.
    const bool hides_fetches = shape_.directions * shape_.batch > threads * kStripRows &&
                               weight_bytes() <= 2 * kCrowdingBytes;
    const bool is_crowded = weight_bytes() >= kCrowdingBytes && !hides_fetches;
    if (shares > 1 && (lacks_sequences || is_crowded)) {
      share_units(shares, threads);
    } else {
      share_sequences(threads);
    }
    for_each_sequence([&](std::int64_t direction, std::int64_t row) {
      finish(last_hidden_, hidden_before(shape_.steps), direction, row);
      finish(last_memory_, kMemory, direction, row);
    });
  }

 private:
  // The workspace holds these, each as [direction, sequence, unit]. A GRU that resets first keeps
  // its update gate in kMemory from one phase to the next.
  enum StateArray { kEvenHidden, kOddHidden, kMemory, kResetHidden, kStateArrays };

  struct Range {
    std::int64_t first;
    std::int64_t count;
  };

  struct Tile {
    std::int64_t direction;
    std::int64_t step;
    Range rows;
    Range units;
    float* scratch;

    std::int64_t size() const { return rows.count * units.count; }
    // The scratch memory is one dense matrix of the tile's shape for each gate, and a spare one.
    float* gate(int index) const { return scratch + index * size(); }
    float* spare() const { return gate(backend::kMostGates); }
  };

  static Range part_of(const Split& split, std::int64_t part) {
    return {split.begin(part), split.size(part)};
  }
  static StateArray hidden_before(std::int64_t step) {
    return step % 2 == 0 ? kEvenHidden : kOddHidden;
  }

  bool is_lstm() const { return shape_.cell == TENON_CELL_LSTM; }
  std::int64_t weight_bytes() const { return shape_.gates * gate_size_ * sizeof(float); }
  std::int64_t state_size() const { return shape_.directions * shape_.batch * state_pitch_; }

  float* state(StateArray array, std::int64_t direction, std::int64_t row) const {
    float* const arrays = scratch_.of(scratch_.lanes(), workspace_);
    return arrays + array * state_size() + (direction * shape_.batch + row) * state_pitch_;
  }
  Matrix<float> state(StateArray array, const Tile& tile) const {
    return {state(array, tile.direction, tile.rows.first) + tile.units.first, state_pitch_, 1};
  }

  template <class Body>
  void for_each_sequence(const Body& body) const {
    for (std::int64_t direction = 0; direction < shape_.directions; ++direction) {
      for (std::int64_t row = 0; row < shape_.batch; ++row) {
        body(direction, row);
      }
    }
  }

  void start(const Rows<const float, 2>& given, StateArray array, std::int64_t direction,
             std::int64_t row) const {
    float* const to = state(array, direction, row);
    if (given.is_present()) {
      std::copy_n(given.at(row, direction), shape_.units, to);
    } else {
      std::fill_n(to, shape_.units, 0.0F);
    }
  }

  void finish(const Rows<float, 2>& result, StateArray array, std::int64_t direction,
              std::int64_t row) const {
    if (!result.is_present()) return;
    std::copy_n(state(array, direction, row), shape_.units, result.at(row, direction));
  }

  void share_sequences(std::int64_t threads) const {
    const std::int64_t tiles = shape_.directions * ceil_div(shape_.batch, kTileRows);
    const Split rows(shape_.batch, ceil_div(round_up(tiles, threads), shape_.directions));
    parallel_for(shape_.directions * rows.parts(), scratch_.lanes(),
                 [&](std::int64_t task, int lane) {
                   Tile all{task / rows.parts(),
                            0,
                            part_of(rows, task % rows.parts()),
                            {0, shape_.units},
                            scratch_.of(lane, workspace_)};
                   for (; all.step < shape_.steps; ++all.step) {
                     for (int phase = 0; phase < shape_.phases(); ++phase) {
                       advance_in_tiles(all, phase);
                     }
                   }
                 });
  }

  // The directions take turns, so that the caches hold the weights of only one.
  void share_units(std::int64_t shares, std::int64_t threads) const {
    const Split units(shape_.units, shares, routines<float>().panel_width);
    const Split rows(shape_.batch, std::max(ceil_div(shape_.batch, kTileRows), threads / shares));
    for (std::int64_t direction = 0; direction < shape_.directions; ++direction) {
      for (std::int64_t step = 0; step < shape_.steps; ++step) {
        for (int phase = 0; phase < shape_.phases(); ++phase) {
          parallel_for(units.parts() * rows.parts(), scratch_.lanes(),
                       [&](std::int64_t task, int lane) {
                         advance_in_tiles(
                             {direction, step, part_of(rows, task % rows.parts()),
                              part_of(units, task / rows.parts()), scratch_.of(lane, workspace_)},
                             phase);
                       });
        }
      }
    }
  }

  // Alternate steps walk the units backwards, so each starts on weights that are still in cache.
  void advance_in_tiles(const Tile& share, int phase) const {
    const std::int64_t count = ceil_div(share.units.count, tile_units_);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t offset = (share.step % 2 == 0 ? i : count - 1 - i) * tile_units_;
      Tile tile = share;
      tile.units = {share.units.first + offset, std::min(tile_units_, share.units.count - offset)};
      advance(tile, phase);
    }
  }

  void advance(const Tile& tile, int phase) const {
    switch (shape_.cell) {
      case TENON_CELL_LSTM: return advance_lstm(tile);
      case TENON_CELL_GRU: return advance_gru(tile);
      case TENON_CELL_GRU_RESET_FIRST: return phase == 0 ? reset_gru(tile) : update_gru(tile);
      default: return advance_rnn(tile);
    }
  }

  void advance_rnn(const Tile& tile) const {
    sum_gates(tile, 1);
    const tenon_opcode opcode = shape_.cell == TENON_CELL_RELU ? TENON_OP_RELU : TENON_OP_TANH;
    math_.activate(opcode, tile.gate(0), tile.gate(0), tile.size());
    store_hidden(tile, tile.gate(0));
  }

  void advance_lstm(const Tile& tile) const {
    const std::int64_t size = tile.size();
    float* const memory = tile.spare();
    float* const candidate = tile.gate(backend::kLstmCandidate);
    sum_gates(tile, backend::kMostGates);
    math_.activate(TENON_OP_SIGMOID, tile.gate(0), tile.gate(0), backend::kLstmCandidate * size);
    math_.activate(TENON_OP_TANH, candidate, candidate, size);
    math_.multiply(candidate, tile.gate(backend::kInputGate), size);
    load(tile, state(kMemory, tile), memory);
    math_.multiply(memory, tile.gate(backend::kForgetGate), size);
    math_.add(memory, candidate, size);
    store_live_rows(tile, memory, kMemory);
    math_.activate(TENON_OP_TANH, memory, memory, size);
    math_.multiply(memory, tile.gate(backend::kOutputGate), size);
    store_hidden(tile, memory);
  }

  void advance_gru(const Tile& tile) const {
    float* const candidate = tile.gate(backend::kGruCandidate);
    open_gru_gates(tile);
    const float* const bias =
        bias_.is_present() ? bias_.at(tile.direction) + tile.units.first : nullptr;
    multiply(tile, backend::kGruCandidate, hidden_before(tile.step), bias, {});
    math_.multiply(candidate, tile.gate(backend::kResetGate), tile.size());
    load(tile, projected(tile, backend::kGruCandidate), tile.spare());
    math_.add(candidate, tile.spare(), tile.size());
    blend_gru(tile);
  }

  void reset_gru(const Tile& tile) const {
    open_gru_gates(tile);
    load(tile, state(hidden_before(tile.step), tile), tile.spare());
    math_.multiply(tile.spare(), tile.gate(backend::kResetGate), tile.size());
    store(tile, tile.spare(), kResetHidden);
    store(tile, tile.gate(backend::kUpdateGate), kMemory);
  }

  void update_gru(const Tile& tile) const {
    multiply(tile, backend::kGruCandidate, kResetHidden, nullptr,
             projected(tile, backend::kGruCandidate));
    load(tile, state(kMemory, tile), tile.gate(backend::kUpdateGate));
    blend_gru(tile);
  }

  void open_gru_gates(const Tile& tile) const {
    sum_gates(tile, backend::kGruCandidate);
    math_.activate(TENON_OP_SIGMOID, tile.gate(0), tile.gate(0),
                   backend::kGruCandidate * tile.size());
  }

  // hidden = (hidden - candidate) * update + candidate, given the candidate's sums.
  void blend_gru(const Tile& tile) const {
    float* const candidate = tile.gate(backend::kGruCandidate);
    float* const hidden = tile.spare();
    math_.activate(TENON_OP_TANH, candidate, candidate, tile.size());
    load(tile, state(hidden_before(tile.step), tile), hidden);
    math_.subtract(hidden, candidate, tile.size());
    math_.multiply(hidden, tile.gate(backend::kUpdateGate), tile.size());
    math_.add(hidden, candidate, tile.size());
    store_hidden(tile, hidden);
  }

  Matrix<const float> projected(const Tile& tile, int gate) const {
    const float* const row = projected_.at(shape_.time(tile.direction, tile.step), tile.rows.first);
    return {row + shape_.column(tile.direction, gate) + tile.units.first, projected_.stride(1), 1};
  }

  // Adds the recurrent product to the projected input, for the first `count` gates.
  void sum_gates(const Tile& tile, int count) const {
    for (int gate = 0; gate < count; ++gate) {
      multiply(tile, gate, hidden_before(tile.step), nullptr, projected(tile, gate));
    }
  }

  // Sets a gate to the product of `left` and its weights, plus a bias and an addend, or null.
  void multiply(const Tile& tile, int gate, StateArray left, const float* bias,
                Matrix<const float> addend) const {
    const Segment whole{0, shape_.units};
    const float* const panels = weights_ + (tile.direction * shape_.gates + gate) * gate_size_;
    const Destination<float> sums{tile.gate(gate), tile.units.count, bias, addend.data,
                                  addend.row_stride};
    Strip<float> strip{.segments = &whole,
                       .segment_count = 1,
                       .panels = panels + tile.units.first * shape_.units,
                       .panel_depth = shape_.units,
                       .columns = tile.units.count};
    const Split strips = Split::at_most(tile.rows.count, kStripRows);
    for (std::int64_t s = 0; s < strips.parts(); ++s) {
      strip.row_count = static_cast<int>(strips.size(s));
      strip.destination = sums.at(strips.begin(s), 0);
      for (int row = 0; row < strip.row_count; ++row) {
        strip.rows[row] = state(left, tile.direction, tile.rows.first + strips.begin(s) + row);
        if (addend.data != nullptr) prefetch_row(addend.at(strips.begin(s) + row, 0), tile);
      }
      routines<float>().multiply_strip(strip);
    }
  }

  static void prefetch_row(const float* row, const Tile& tile) {
    const std::int64_t bytes = tile.units.count * sizeof(float);
    for (std::int64_t byte = 0; byte < bytes; byte += kCacheLine) {
      prefetch(row, byte);
    }
  }

  template <class T>
  static void load(const Tile& tile, Matrix<T> from, float* to) {
    for (std::int64_t row = 0; row < tile.rows.count; ++row, to += tile.units.count) {
      std::copy_n(from.at(row, 0), tile.units.count, to);
    }
  }

  void store(const Tile& tile, const float* from, StateArray array) const {
    for (std::int64_t row = 0; row < tile.rows.count; ++row, from += tile.units.count) {
      std::copy_n(from, tile.units.count, state(array, tile).at(row, 0));
    }
  }

  bool is_live(const Tile& tile, std::int64_t row) const {
    return !lengths_.is_present() ||
           shape_.time(tile.direction, tile.step) < *lengths_.at(tile.rows.first + row);
  }

  void store_live_rows(const Tile& tile, const float* from, StateArray array) const {
    for (std::int64_t row = 0; row < tile.rows.count; ++row, from += tile.units.count) {
      if (is_live(tile, row)) std::copy_n(from, tile.units.count, state(array, tile).at(row, 0));
    }
  }

  // Past its own length a sequence keeps its state, and gives zeros.
  void store_hidden(const Tile& tile, const float* from) const {
    const std::int64_t count = tile.units.count;
    const std::int64_t time = shape_.time(tile.direction, tile.step);
    const Matrix<float> before = state(hidden_before(tile.step), tile);
    const Matrix<float> after = state(hidden_before(tile.step + 1), tile);
    for (std::int64_t row = 0; row < tile.rows.count; ++row, from += count) {
      float* const y =
          all_hidden_.at(time, tile.rows.first + row, tile.direction) + tile.units.first;
      if (is_live(tile, row)) {
        std::copy_n(from, count, after.at(row, 0));
        std::copy_n(from, count, y);
      } else {
        std::copy_n(before.at(row, 0), count, after.at(row, 0));
        std::fill_n(y, count, 0.0F);
      }
    }
  }

  RecurrentShape shape_;
  const float* weights_;  // Panels for each gate of each direction.
  std::int64_t gate_size_;
  Rows<const float, 2> projected_;
  Rows<const float, 1> bias_;
  Rows<const std::int32_t, 1> lengths_;
  Rows<const float, 2> first_hidden_, first_memory_;
  Rows<float, 3> all_hidden_;
  Rows<float, 2> last_hidden_, last_memory_;
  std::int64_t tile_units_;
  std::int64_t state_pitch_;
  Arithmetic math_;
  Scratch<float> scratch_;
  void* workspace_;
};

void want_float32_rows(const tenon_operand& operand, tenon_operand_needs& needs) {
  backend::want_dtype(operand, needs, TENON_FLOAT32);
  backend::want_unit_inner_stride(operand, needs);
}

bool accept_recurrent(const tenon_node& node, tenon_needs& needs) {
  const RecurrentShape shape(node);
  const tenon_operand& weights = node.inputs[backend::kRecurrentWeights];
  if (weights.dtype == TENON_FLOAT64 || !backend::is_known_cell(shape.cell)) return false;
  backend::want_dtype(weights, needs.inputs[backend::kRecurrentWeights], TENON_FLOAT32);
  if (weights.dtype == TENON_FLOAT32) {
    want_packed(weights, needs.inputs[backend::kRecurrentWeights],
                {Packing::kMatrix, shape.directions * shape.gates});
  }
  for (const int i : {backend::kProjected, backend::kCandidateBias, backend::kFirstHidden,
                      backend::kFirstMemory}) {
    want_float32_rows(node.inputs[i], needs.inputs[i]);
  }
  for (int i = 0; i < node.output_count; ++i) {
    want_float32_rows(node.outputs[i], needs.outputs[i]);
  }
  return true;
}

}  // namespace

const Family kRecurrent = {accept_recurrent, always<Recurrent>};

}  // namespace tenon::cpu
