// Branches and loops. A branch that the host can decide is recorded as straight code. A loop's body
// is recorded once if every trip is the same work, and otherwise for each of a few trips. All else
// waits for its data, and is driven from the host with a program for each body.
#include <algorithm>

#include "core/model/operators/support.hpp"
#include "core/node/recording.hpp"
#include "core/ops/loop.hpp"

namespace tenon::core::onnx {
namespace {

constexpr int64_t kMaxUnrolledIterations = 256;

bool is_true(const Call& call, const Value& condition) {
  return call.number(condition).real() != 0;
}

Values inputs_between(const Call& call, std::size_t first, std::size_t end) {
  Values values;
  for (std::size_t input = first; input < end; ++input) {
    values.push_back(call.value(input));
  }
  return values;
}

bool holds_loops(const Block& body) {
  bool found = false;
  for_each_step(body, [&](const Step& step) { found = found || step.op->iterates; });
  return found;
}

bool may_hold_repeats() {
  return current_recording() && current_recording()->allows_repeats;
}

// Whether to record the body once. One that holds loops is, or their trips would multiply.
bool should_roll(const Block& body, const Values& state, Size trips) {
  if (!may_hold_repeats() || body.steers_by_trip) return false;
  if (std::ranges::any_of(state, &Value::is_sequence)) return false;
  return RolledLoop::suits(trips) || (trips > 1 && holds_loops(body));
}

// Leaves to the host a loop that cannot be rolled, if unrolling it would be costly or fix a size.
void refuse_to_unroll(const Call& call, const Block& body, Size trips) {
  if (may_hold_repeats() && (trips.is_symbolic() || (trips > 1 && holds_loops(body)))) {
    call.wait_for_data();
  }
}

std::vector<Tensor> on_device(const Call& call, std::span<Value> values) {
  std::vector<Tensor> tensors;
  for (Value& value : values) {
    if (value.is_sequence()) call.wait_for_data();
    tensors.push_back(value.on(call.device()));
  }
  return tensors;
}

Values as_computed(std::span<const Tensor> tensors) {
  Values values(tensors.size());
  std::ranges::transform(tensors, values.begin(), Value::computed);
  return values;
}

// Takes the body's next state and its other outputs. Gives the final state, and those stacked.
Values close_loop(const Call& call, RolledLoop& loop, std::span<Value> outputs) {
  const std::size_t state_count = loop.state().size();
  if (outputs.size() < state_count) malformed("the body has too few outputs");
  const std::vector<Tensor> next = on_device(call, outputs.first(state_count));
  if (!loop.can_carry(next)) call.wait_for_data();
  Values results = as_computed(loop.state());
  for (const Tensor& output : on_device(call, outputs.subspan(state_count))) {
    results.push_back(Value::computed(loop.collect(output, loop.trip())));
  }
  loop.close(next);
  return results;
}

// The last outputs of a body, of which every iteration's are kept.
class Collector {
 public:
  Collector(const Call& call, const Block& body, std::size_t first)
      : call_(call), body_(body), first_(first) {
    if (body.outputs.size() < first) malformed("the body has too few outputs");
    collected_.resize(body.outputs.size() - first);
  }

  std::size_t size() const { return collected_.size(); }

  // Gives the other outputs.
  Values iterate(Values inputs) {
    if (++iterations_ > kMaxUnrolledIterations) call_.wait_for_data();
    Values outputs = call_.run(body_, std::move(inputs));
    for (std::size_t i = 0; i < size(); ++i) {
      collected_[i].push_back(outputs[first_ + i].on(call_.device()));
    }
    outputs.resize(first_);
    return outputs;
  }

  // The iterations run along the first dimension.
  Tensor stacked(std::size_t i) const {
    if (iterations_ > 0) return stack(collected_[i], 0);
    const ValueInfo& declared = body_.declared_outputs[first_ + i];
    Dims shape{0};
    for (const Dimension& dimension : declared.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(std::max<int64_t>(dimension.size, 0));
    }
    return empty(shape, declared.type ? declared.type->supported() : TENON_FLOAT32, call_.device());
  }

 private:
  const Call& call_;
  const Block& body_;
  std::size_t first_;
  int64_t iterations_ = 0;
  std::vector<std::vector<Tensor>> collected_;
};

Values route_if(const Call& call) {
  return call.run(call.block(is_true(call, call.value(0)) ? "then_branch" : "else_branch"), {});
}

// A known number would be part of the key of the body's plan, so that each iteration needed its
// own.
Value iteration_number(const Call& call, int64_t iteration) {
  if (current_recording()) return known_number(iteration);
  return Value::computed(full({}, iteration, TENON_INT64, call.device()));
}

// The same goes for a known float that passes between iterations, as it cannot be a symbol.
void forget_reals(const Call& call, Values& state) {
  if (current_recording()) return;
  for (Value& value : state) {
    if (value.is_known() && is_floating(value.tensor().dtype)) {
      value = Value::computed(value.on(call.device()));
    }
  }
}

// A body may declare its iteration number and its condition as scalars or as lists of one,
// whichever of the two the loop itself is given.
Value in_declared_rank(const Value& number, const ValueInfo& declared) {
  const Tensor& tensor = number.tensor();
  if (!declared.shape || tensor.numel() != 1) return number;
  const Dims shape = declared.shape->empty() ? Dims() : Dims{1};
  if (number.is_symbolic()) return Value::of_sizes(tensor.dtype, shape, number.as_sizes().value());
  const Tensor reshaped = view(tensor, shape);
  return number.is_known() ? Value::known(reshaped) : Value::computed(reshaped);
}

// Whether the condition that a body gives is the one that it took, or made without its inputs.
bool keeps_condition(const Block& body) {
  ValueId condition = body.outputs.empty() ? kNoValue : body.outputs.front();
  for (std::size_t position = body.steps.size(); position-- > 0;) {
    const Step& step = body.steps[position];
    if (std::ranges::count(step.outputs, condition) == 0) continue;
    if (step.node.type != "Identity" || step.inputs.empty()) return step.inputs.empty();
    condition = step.inputs.front();
  }
  return true;
}

// `state` starts with the condition, which is known to be true.
Values roll_loop(const Call& call, const Block& body, Values state, Size trips) {
  RolledLoop loop(trips, on_device(call, std::span(state).subspan(1)), call.device());
  Values inputs = as_computed(loop.state());
  inputs.insert(inputs.begin(),
                {in_declared_rank(Value::computed(loop.trip()), body.declared_inputs[0]),
                 in_declared_rank(state.front(), body.declared_inputs[1])});
  Values outputs = call.run(body, std::move(inputs));
  if (outputs.empty()) malformed("the body has too few outputs");
  if (call.has(1) && !is_true(call, outputs.front())) call.wait_for_data();
  return close_loop(call, loop, std::span(outputs).subspan(1));
}

Values route_loop(const Call& call) {
  if (!call.has(0) && !call.has(1)) refuse("with no trip count and no condition it never ends");
  const Size trips = call.has(0) ? call.size(0) : INT64_MAX;
  // The condition, and then the values that are carried from one iteration to the next.
  Values state = inputs_between(call, 2, call.input_count());
  state.insert(state.begin(), call.has(1) ? call.value(1) : known_number(true));

  const Block& block = call.block("body");
  if (block.inputs.size() < 2) malformed("the body lacks its iteration number or its condition");
  if (call.has(0) && trips > 0 &&
      (!call.has(1) || (keeps_condition(block) && is_true(call, state.front())))) {
    if (should_roll(block, state, trips)) return roll_loop(call, block, std::move(state), trips);
    if (trips > kMaxUnrolledIterations) call.wait_for_data();
  }
  refuse_to_unroll(call, block, trips);
  Collector body(call, block, state.size());
  for (int64_t trip = 0; trip < trips && (!call.has(1) || is_true(call, state.front())); ++trip) {
    state.front() = in_declared_rank(state.front(), block.declared_inputs[1]);
    state.insert(state.begin(),
                 in_declared_rank(iteration_number(call, trip), block.declared_inputs[0]));
    forget_reals(call, state);
    state = body.iterate(std::move(state));
  }
  state.erase(state.begin());
  for (std::size_t i = 0; i < body.size(); ++i) {
    state.push_back(Value::computed(body.stacked(i)));
  }
  return state;
}

// An entry of one of Scan's lists, which are all zeros by default.
int64_t setting(const Call& call, std::string_view list, std::size_t position) {
  const std::vector<int64_t> entries = call.attributes().integers(list);
  return position < entries.size() ? entries[position] : 0;
}

// Of the inputs from `first` on, the states come before those that are scanned.
std::size_t first_scanned_input(const Call& call, std::size_t first) {
  const std::size_t scanned_count = positive(call, "num_scan_inputs");
  if (first + scanned_count > call.input_count()) malformed("it has fewer inputs than it scans");
  return call.input_count() - scanned_count;
}

// Runs the body along the first dimension of `scanned`. Gives the last state, and then the body's
// other outputs, stacked.
Values scan_body(const Call& call, Values state, std::span<const Tensor> scanned) {
  const Size length = scanned.front().shape[0];
  for (const Tensor& x : scanned) {
    if (x.shape[0] != length) refuse("the scanned inputs differ in length");
  }
  const Block& block = call.block("body");
  if (should_roll(block, state, length)) {
    RolledLoop loop(length, on_device(call, state), call.device());
    Values inputs = as_computed(loop.state());
    for (const Tensor& x : scanned) {
      inputs.push_back(Value::computed(index_select(x, 0, loop.trip())));
    }
    Values outputs = call.run(block, std::move(inputs));
    return close_loop(call, loop, outputs);
  }
  refuse_to_unroll(call, block, length);
  Collector body(call, block, state.size());
  for (int64_t position = 0; position < length; ++position) {
    for (const Tensor& x : scanned) {
      state.push_back(Value::computed(select(x, 0, position)));
    }
    state = body.iterate(std::move(state));
  }
  for (std::size_t i = 0; i < body.size(); ++i) {
    state.push_back(Value::computed(body.stacked(i)));
  }
  return state;
}

// Scan of opset 8, where each input and output has a batch in front. Input 0 may give each
// sequence a length of its own, past which its outputs are zeros.
class BatchedScan {
 public:
  explicit BatchedScan(const Call& call)
      : call_(call),
        first_scanned_(first_scanned_input(call, kFirstState)),
        batch_(with_least_rank(call, first_scanned_, 2).shape[0].fixed()),
        max_length_(call.shape_only(first_scanned_).shape[1].fixed()) {}

  Values run() const {
    check_shapes();
    if (batch_ == 0) return outputs_of_no_sequences();
    if (batch_ * std::max<int64_t>(max_length_, 1) > kMaxUnrolledIterations) call_.wait_for_data();

    const std::vector<int64_t> lengths = read_lengths();
    std::vector<std::vector<Tensor>> by_output(call_.block("body").outputs.size());
    for (int64_t sequence = 0; sequence < batch_; ++sequence) {
      Values outputs = scan_sequence(sequence, lengths[sequence]);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        const Tensor& y = outputs[i].on(call_.device());
        by_output[i].push_back(i < state_count() ? y : padded_to_max_length(y));
      }
    }
    Values results;
    results.reserve(by_output.size());
    for (const std::vector<Tensor>& parts : by_output) {
      results.push_back(Value::computed(stack(parts, 0)));
    }
    return results;
  }

 private:
  enum { kLengths, kFirstState };

  std::size_t state_count() const { return first_scanned_ - kFirstState; }

  void check_shapes() const {
    for (std::size_t input = kFirstState; input < call_.input_count(); ++input) {
      const Tensor& x = call_.shape_only(input);
      const Shape front = input < first_scanned_ ? Dims{batch_} : Dims{batch_, max_length_};
      if (x.rank() < front.size() || x.shape.slice(0, front.size()) != front) {
        refuse("input ", input, " is ", x, ", but its shape must start with ", front);
      }
    }
  }

  std::vector<int64_t> read_lengths() const {
    std::vector<int64_t> lengths =
        call_.has(kLengths) ? call_.integers(kLengths) : std::vector<int64_t>(batch_, max_length_);
    require_length("sequence_lens", lengths.size(), batch_);
    for (const int64_t length : lengths) {
      if (length < 0 || length > max_length_) {
        refuse("a sequence's length must be from 0 to ", max_length_, ", not ", length);
      }
    }
    return lengths;
  }

  Values scan_sequence(int64_t sequence, int64_t length) const {
    Values state;
    for (std::size_t input = kFirstState; input < first_scanned_; ++input) {
      state.push_back(Value::computed(select(call_[input], 0, sequence)));
    }
    std::vector<Tensor> scanned;
    for (std::size_t input = first_scanned_; input < call_.input_count(); ++input) {
      const Tensor x = narrow(select(call_[input], 0, sequence), 0, 0, length);
      scanned.push_back(setting(call_, "directions", scanned.size()) != 0 ? flip(x, {0}) : x);
    }
    return scan_body(call_, std::move(state), scanned);
  }

  Tensor padded_to_max_length(const Tensor& y) const {
    const Shape before = Shape::filled(y.rank(), 0);
    Shape after = before;
    after[0] = max_length_ - y.shape[0];
    return pad(y, before, after, 0);
  }

  Values outputs_of_no_sequences() const {
    Values results = inputs_between(call_, kFirstState, first_scanned_);
    const Collector body(call_, call_.block("body"), state_count());
    for (std::size_t i = 0; i < body.size(); ++i) {
      const Tensor none = body.stacked(i);
      results.push_back(
          Value::computed(reshape(none, Shape{0, max_length_} + none.shape.slice(1))));
    }
    return results;
  }

  const Call& call_;
  std::size_t first_scanned_;
  int64_t batch_;
  int64_t max_length_;
};

Values route_scan(const Call& call) {
  if (call.opset() < 9) return BatchedScan(call).run();
  const std::size_t state_count = first_scanned_input(call, 0);
  std::vector<Tensor> scanned;
  for (std::size_t i = 0; state_count + i < call.input_count(); ++i) {
    const Tensor x = move_dim(call[state_count + i], setting(call, "scan_input_axes", i), 0);
    scanned.push_back(setting(call, "scan_input_directions", i) != 0 ? flip(x, {0}) : x);
  }
  Values results = scan_body(call, inputs_between(call, 0, state_count), scanned);
  for (std::size_t i = 0; state_count + i < results.size(); ++i) {
    Value& result = results[state_count + i];
    Tensor y = result.tensor();
    if (setting(call, "scan_output_directions", i) != 0) y = flip(y, {0});
    result = Value::computed(move_dim(y, 0, setting(call, "scan_output_axes", i)));
  }
  return results;
}

}  // namespace

Operators control_flow_operators() {
  return {
      {.name = "If", .since = 1, .steering = {0}, .route = route_if},
      {.name = "Loop", .since = 1, .steering = {0, 1}, .iterates = true, .route = route_loop},
      {.name = "Scan", .since = 8, .iterates = true, .route = route_scan},
  };
}

}  // namespace tenon::core::onnx
