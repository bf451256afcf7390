#include "core/model/operators/recurrent.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/model/operators/named_activations.hpp"
#include "core/model/operators/support.hpp"
#include "core/ops/loop.hpp"
#include "core/ops/matmul.hpp"
#include "core/ops/recurrent.hpp"

namespace tenon::core::onnx {
namespace {

enum { kX, kInputWeights, kStateWeights, kBiases, kLengths, kInitialState, kPeepholes = 7 };

using Activation = std::function<Tensor(const Tensor&)>;

std::string unknown_activation(const NodeProto& node) {
  for (const std::string& name : node.attributes.texts("activations")) {
    if (!find_activation(name)) return concat("the activation '", name, "'");
  }
  return "";
}

// Each function that takes a parameter uses up the next of the list.
double take_parameter(std::optional<double> fallback, std::vector<float>& list) {
  if (!fallback || list.empty()) return fallback.value_or(0);
  const double value = list.front();
  list.erase(list.begin());
  return value;
}

std::vector<Activation> activations_of(const Call& call, const std::vector<std::string>& names) {
  std::vector<float> alphas = call.attributes().reals("activation_alpha");
  std::vector<float> betas = call.attributes().reals("activation_beta");
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    const ActivationKind* kind = find_activation(name);
    const double alpha = take_parameter(kind->alpha, alphas);
    const double beta = take_parameter(kind->beta, betas);
    activations.emplace_back([=](const Tensor& x) {
      return map_floats(x, [&](Expression value) { return kind->formula(value, alpha, beta); });
    });
  }
  return activations;
}

// One direction of a layer.
struct Cell {
  const Call& call;
  Size hidden_size;
  LayerWeights weights;
  Tensor bias;
  Tensor peepholes;
  std::vector<Activation> activations;

  // Some of the gates' parts of a dimension.
  Tensor part(const Tensor& x, int dim, int gate, int count = 1) const {
    return narrow(x, dim, gate * hidden_size, count * hidden_size);
  }
  Tensor gate(const Tensor& x, int gate) const { return part(x, -1, gate); }
  Tensor project(const Tensor& state, int gate, int count) const {
    return weights.linear(state, part(weights.matrix, 0, gate, count), part(bias, 0, gate, count));
  }
  Tensor activate(std::size_t function, const Tensor& x) const {
    if (!call.attributes().has("clip")) return activations[function](x);
    const double limit = call.attributes().real("clip", 0);
    return activations[function](apply(TENON_FN_CLAMP, {x, -limit, limit}));
  }
};

// The hidden state, and then an LSTM's memory. Each is [batch, hidden size].
using State = std::vector<Tensor>;

State rnn_step(const Cell& cell, const Tensor& input, const State& state) {
  return {cell.activate(0, input + cell.project(state[0], 0, 1))};
}

State gru_step(const Cell& cell, const Tensor& input, const State& state) {
  enum { kUpdate, kReset, kCandidate };
  const Tensor& hidden = state[0];
  const bool resets_late = cell.call.attributes().flag("linear_before_reset");
  const Tensor projected = cell.project(hidden, 0, resets_late ? 3 : 2);
  const Tensor update = cell.activate(0, cell.gate(input, kUpdate) + cell.gate(projected, kUpdate));
  const Tensor reset = cell.activate(0, cell.gate(input, kReset) + cell.gate(projected, kReset));
  const Tensor recalled = resets_late ? reset * cell.gate(projected, kCandidate)
                                      : cell.project(reset * hidden, kCandidate, 1);
  const Tensor candidate = cell.activate(1, cell.gate(input, kCandidate) + recalled);
  return {(1 - update) * candidate + update * hidden};
}

State lstm_step(const Cell& cell, const Tensor& input, const State& state) {
  enum { kInput, kOutput, kForget, kCandidate };
  const Tensor sums = input + cell.project(state[0], 0, 4);
  const auto open = [&](int gate, const Tensor& memory) {
    const Tensor total = cell.gate(sums, gate);
    const bool peeps = cell.peepholes.defined();
    return cell.activate(0, peeps ? total + cell.gate(cell.peepholes, gate) * memory : total);
  };
  const Tensor admitted = open(kInput, state[1]);
  const bool is_coupled = cell.call.attributes().flag("input_forget");
  const Tensor kept = is_coupled ? 1 - admitted : open(kForget, state[1]);
  const Tensor memory = kept * state[1] + admitted * cell.activate(1, cell.gate(sums, kCandidate));
  return {open(kOutput, memory) * cell.activations[2](memory), memory};
}

LayerWeights plain_weights(const Call& call, std::size_t input, int direction) {
  return {select(with_rank(call, input, 3), 0, direction), linear};
}

struct LayerKind {
  tenon_cell cell;  // With the default activations and attributes.
  State (*step)(const Cell& cell, const Tensor& input, const State& state);
  std::size_t state_count;
  std::vector<std::string> default_activations;
  LayerWeightsReader read_weights = plain_weights;
};

class Layer {
 public:
  Layer(const Call& call, const LayerKind& kind) : call_(call), kind_(kind) {}

  Results run() const {
    std::optional<std::vector<Tensor>> outputs = in_one_node();
    if (!outputs) outputs = step_by_step();
    Results results;
    for (const Tensor& output : *outputs) {
      const Tensor result = results.empty() ? output : without_empty_sequences(output);
      results.push_back(is_batch_first() ? move_dim(result, -2, 0) : result);
    }
    return results;
  }

 private:
  std::string direction() const { return call_.attributes().text("direction", "forward"); }
  int direction_count() const { return direction() == "bidirectional" ? 2 : 1; }
  bool is_batch_first() const { return call_.attributes().flag("layout"); }

  // Whether each direction names these activations.
  bool has_activations(const std::vector<std::string>& wanted) const {
    const std::vector<std::string> names = call_.attributes().texts("activations");
    if (names.size() != direction_count() * wanted.size()) return false;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (find_activation(names[i]) != find_activation(wanted[i % wanted.size()])) return false;
    }
    return true;
  }

  // The cell that a backend may have a kernel for, unless the layer is an unusual one.
  std::optional<tenon_cell> plain_cell() const {
    const Attributes& attributes = call_.attributes();
    if (kind_.read_weights != plain_weights || call_.has(kPeepholes) || attributes.has("clip") ||
        attributes.flag("input_forget")) {
      return std::nullopt;
    }
    if (kind_.cell == TENON_CELL_TANH && has_activations({"relu"})) return TENON_CELL_RELU;
    if (attributes.has("activations") && !has_activations(kind_.default_activations)) {
      return std::nullopt;
    }
    const bool resets_late =
        kind_.cell == TENON_CELL_GRU_RESET_FIRST && attributes.flag("linear_before_reset");
    return resets_late ? TENON_CELL_GRU : kind_.cell;
  }

  // These two give every hidden state as [time, direction, batch, hidden size], and then the last
  // states.
  std::optional<std::vector<Tensor>> in_one_node() const {
    const std::optional<tenon_cell> cell = plain_cell();
    if (!cell) return std::nullopt;
    const auto if_given = [&](std::size_t input) {
      return call_.has(input) ? call_[input] : Tensor();
    };
    RecurrentLayer layer{
        {*cell, direction() != "forward"},  batch_second(kX),  with_rank(call_, kInputWeights, 3),
        with_rank(call_, kStateWeights, 3), if_given(kBiases), if_given(kLengths)};
    if (layer.state_weights.shape[0] != direction_count()) return std::nullopt;
    for (std::size_t input = kInitialState; layer.states.size() < kind_.state_count; ++input) {
      layer.states.push_back(call_.has(input) ? batch_second(input) : Tensor());
    }
    return try_recurrent(layer);
  }

  std::vector<Tensor> step_by_step() const {
    std::vector<Results> passes{pass(0, /*is_backwards=*/direction() == "reverse")};
    if (direction_count() == 2) passes.push_back(pass(1, /*is_backwards=*/true));

    std::vector<Tensor> results;
    for (std::size_t output = 0; output < passes.front().size(); ++output) {
      std::vector<Tensor> parts;
      parts.reserve(passes.size());
      for (const Results& one : passes) {
        parts.push_back(one[output]);
      }
      results.push_back(stack(parts, -3));
    }
    return results;
  }

  Tensor batch_second(std::size_t input) const {
    const Tensor x = with_rank(call_, input, 3);
    return is_batch_first() ? transpose(x, 0, 1) : x;
  }

  Tensor own(std::size_t input, int direction) const {
    return call_.has(input) ? select(call_[input], 0, direction) : Tensor();
  }

  std::vector<Activation> activations(int direction) const {
    const std::vector<std::string> names = call_.attributes().texts("activations");
    if (names.empty()) return activations_of(call_, kind_.default_activations);
    const std::size_t count = kind_.default_activations.size();
    if (names.size() < (direction + 1) * count) malformed("it has too few activations");
    const std::vector<Activation> all = activations_of(call_, names);
    return {all.begin() + direction * count, all.begin() + (direction + 1) * count};
  }

  // Every hidden state as [time, batch, hidden size], and then the last state.
  Results pass(int direction, bool is_backwards) const {
    const Tensor x = batch_second(kX);
    const LayerWeights weights = kind_.read_weights(call_, kStateWeights, direction);
    const Tensor biases = call_.has(kBiases)
                              ? split_last(own(kBiases, direction), 2)
                              : full({2, weights.matrix.shape[0]}, 0, x.dtype, x.device());
    const Cell cell{call_,
                    weights.matrix.shape[1],
                    weights,
                    select(biases, 0, 1),
                    own(kPeepholes, direction),
                    activations(direction)};
    const LayerWeights input_weights = kind_.read_weights(call_, kInputWeights, direction);
    const Tensor inputs = input_weights.linear(x, input_weights.matrix, select(biases, 0, 0));

    State state;
    for (std::size_t input = kInitialState; state.size() < kind_.state_count; ++input) {
      state.push_back(call_.has(input)
                          ? select(batch_second(input), 0, direction)
                          : full({x.shape[1], cell.hidden_size}, 0, x.dtype, x.device()));
    }
    if (x.shape[0] == 0) {
      Results results{empty(Shape{0} + state[0].shape, x.dtype, x.device())};
      std::ranges::transform(state, std::back_inserter(results), zeros_like);
      return results;
    }
    Results results{RolledLoop::suits(x.shape[0]) ? roll(cell, inputs, state, is_backwards)
                                                  : unroll(cell, inputs, state, is_backwards)};
    results.insert(results.end(), state.begin(), state.end());
    return results;
  }

  // These two give every hidden state, and leave the last in `state`.
  Tensor unroll(const Cell& cell, const Tensor& inputs, State& state, bool is_backwards) const {
    const int64_t length = inputs.shape[0].fixed();
    std::vector<Tensor> outputs(length);
    for (int64_t step = 0; step < length; ++step) {
      const int64_t time = is_backwards ? length - 1 - step : step;
      outputs[time] = advance(state, kind_.step(cell, select(inputs, 0, time), state), time);
    }
    return stack(outputs, 0);
  }

  Tensor roll(const Cell& cell, const Tensor& inputs, State& state, bool is_backwards) const {
    const Size length = inputs.shape[0];
    for (Tensor& part : state) {  // An initial state may be one row for the whole batch.
      part = expand(part, broadcast_shapes("state", part.shape, {inputs.shape[1], 1}));
    }
    RolledLoop loop(length, state, inputs.device());
    const Tensor time =
        is_backwards ? as_tensor(length - 1, inputs.device()) - loop.trip() : loop.trip();
    state = loop.state();
    const Tensor output =
        advance(state, kind_.step(cell, index_select(inputs, 0, time), state), time);
    if (!loop.can_carry(state)) refuse("the initial state does not suit the input ", inputs.shape);
    Tensor outputs = loop.collect(output, time);
    loop.close(state);
    state = loop.state();
    return outputs;
  }

  // A sequence of no steps ends in zeros, not in its initial state, as in ONNX Runtime.
  Tensor without_empty_sequences(const Tensor& state) const {
    return call_.has(kLengths) ? where(is_live_at(0), state, 0) : state;
  }

  // Whether each sequence reaches that time, as [batch, 1].
  Tensor is_live_at(const Argument& time) const {
    return apply(TENON_FN_GT, {along(call_[kLengths], 0, 2), time});
  }

  // Gives the output. Past its own length a sequence keeps its state, and gives zeros.
  Tensor advance(State& state, const State& next, const Argument& time) const {
    if (!call_.has(kLengths)) return (state = next).front();
    const Tensor is_live = is_live_at(time);
    for (std::size_t i = 0; i < state.size(); ++i) {
      state[i] = where(is_live, next[i], state[i]);
    }
    return where(is_live, next.front(), 0);
  }

  const Call& call_;
  const LayerKind& kind_;
};

Operator layer(std::string_view name, const LayerKind& kind) {
  return {
      .name = name,
      .since = 7,
      .run = [kind](const Call& call) { return Layer(call, kind).run(); },
      .limits = {one_of("direction", {"forward", "reverse", "bidirectional"}), unknown_activation},
      .iterates = true};
}

}  // namespace

Operator lstm_layer(std::string_view name, LayerWeightsReader read_weights) {
  return layer(name, {TENON_CELL_LSTM, lstm_step, 2, {"sigmoid", "tanh", "tanh"}, read_weights});
}

Operators recurrent_operators() {
  return {
      layer("GRU", {TENON_CELL_GRU_RESET_FIRST, gru_step, 1, {"sigmoid", "tanh"}}),
      lstm_layer("LSTM", plain_weights),
      layer("RNN", {TENON_CELL_TANH, rnn_step, 1, {"tanh"}}),
  };
}

}  // namespace tenon::core::onnx
